-- Objects that need each other, with rows, under default privileges.
CREATE SCHEMA chain;
CREATE TYPE chain.state AS ENUM ('new', 'hidden', 'gone'); CREATE TYPE chain.size AS ENUM ('small', 'large');
CREATE FUNCTION chain.limit_of(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 9';
CREATE TABLE chain.account (id int PRIMARY KEY, rank int CONSTRAINT small CHECK (rank < chain.limit_of(rank)));
CREATE TABLE chain.post (id serial PRIMARY KEY, author int REFERENCES chain.account, title varchar(40) UNIQUE,
    state chain.state DEFAULT 'new', size chain.size);
CREATE TABLE chain.log (id serial PRIMARY KEY);
CREATE TABLE chain.score (points int);
CREATE VIEW chain.scored WITH (security_barrier) AS SELECT points FROM chain.score;
CREATE VIEW chain.top AS SELECT max(points) FROM chain.scored; GRANT SELECT ON chain.top TO reader;
INSERT INTO chain.account VALUES (1, 1); INSERT INTO chain.post (author, title) VALUES (1, 'kept');
ALTER DEFAULT PRIVILEGES IN SCHEMA chain GRANT SELECT ON TABLES TO reader;
CREATE TABLE chain.box (side int, area int GENERATED ALWAYS AS (side * side) STORED);
CREATE FUNCTION chain.start() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE DOMAIN chain.turn AS int DEFAULT chain.start(); CREATE TABLE chain.game (turn chain.turn);
CREATE TABLE chain.zone (id int PRIMARY KEY);
CREATE TABLE chain.sale (id int PRIMARY KEY, zone int REFERENCES chain.zone) PARTITION BY LIST (id);
CREATE TABLE chain.sale_1 PARTITION OF chain.sale FOR VALUES IN (1); CREATE TABLE chain.refund (sale int REFERENCES chain.sale);
