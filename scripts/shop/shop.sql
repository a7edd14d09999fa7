-- A small invented shop, for scripts/demo and the client test. Two of its foreign keys lack an index on purpose.
CREATE TYPE order_state AS ENUM ('open', 'paid', 'refunded');

CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL, country char(2) NOT NULL);
CREATE TABLE products (
    id serial PRIMARY KEY,
    title text NOT NULL UNIQUE,
    price numeric(8, 2) NOT NULL CHECK (price > 0),
    stock int NOT NULL
);
CREATE TABLE orders (
    id bigserial PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers ON DELETE CASCADE,
    state order_state NOT NULL DEFAULT 'open',
    placed_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE order_lines (
    order_id bigint REFERENCES orders ON DELETE CASCADE,
    product_id int REFERENCES products,
    quantity int NOT NULL,
    PRIMARY KEY (order_id, product_id)
);
COMMENT ON COLUMN products.price IS 'In euros, with tax';

INSERT INTO customers (name, country)
SELECT 'Customer ' || n, (ARRAY['DE', 'FR', 'JP', 'BR'])[1 + n % 4] FROM generate_series(1, 2000) n;
INSERT INTO products (title, price, stock)
VALUES ('Teapot', 24.90, 40), ('Mug', 7.50, 300), ('抹茶', 12.10, 80), ('Kettle', 59.00, 12);
INSERT INTO orders (customer_id, state, placed_at)
SELECT 1 + n * 37 % 2000, (ARRAY['paid', 'paid', 'open', 'paid', 'refunded'])[1 + n % 5]::order_state,
       timestamptz '2025-01-01 00:00+00' + n * interval '10 minutes'
FROM generate_series(1, 40000) n;
INSERT INTO order_lines SELECT id, 1 + id % 4, 1 + id % 3 FROM orders;

CREATE TABLE price_log (product_id int, old_price numeric, new_price numeric);
CREATE FUNCTION log_price() RETURNS trigger LANGUAGE plpgsql AS
'BEGIN INSERT INTO price_log VALUES (NEW.id, OLD.price, NEW.price); RETURN NULL; END';
CREATE TRIGGER log_price AFTER UPDATE OF price ON products FOR EACH ROW EXECUTE PROCEDURE log_price();
VACUUM ANALYZE;
