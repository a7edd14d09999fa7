-- Every secret starts with "zqxjkv", or for a number with 7391846.
CREATE TABLE account (
    id int PRIMARY KEY, name text NOT NULL CHECK (name <> ''), password_digest text UNIQUE, "apiKey" varchar(40),
    private_key bytea, recovery_codes text[], tax_number bigint, balance numeric, note text, profile jsonb
);
INSERT INTO account
SELECT g, 'name' || g, 'zqxjkvdigest' || g, nullif('zqxjkvkey' || g, 'zqxjkvkey2'), ('zqxjkvbytes' || g)::bytea,
       ARRAY['zqxjkvcode' || g], 7391846000 + g, 7391846 + g / 8.0, 'see postgres://app:zqxjkvurl' || g || '@db/shop',
       jsonb_build_object('city', 'Oslo', 'access_token', 'zqxjkvjson' || g)
FROM generate_series(1, 4) g;

CREATE TABLE city (id int PRIMARY KEY, name text, visits int NOT NULL DEFAULT 0);
INSERT INTO city SELECT g, 'city' || g FROM generate_series(1, 4) g;
CREATE TABLE copied (id int, body text);

CREATE TABLE session (id int PRIMARY KEY, account_id int REFERENCES account ON DELETE CASCADE, token text);
INSERT INTO session SELECT g, g, 'zqxjkvsession' || g FROM generate_series(1, 4) g;

-- No name gives these away. They are put together here, so that no scanner takes this file for a leak.
CREATE TABLE event (id int PRIMARY KEY, kind text, body text);
INSERT INTO event VALUES
    (1, 'hash', '$2b$12$' || rpad('zqxjkv', 53, 'Ab1')),
    (2, 'prefix', 'pushed with ghp_' || rpad('zqxjkv', 36, 'Ab1')),
    (3, 'header', 'Authorization: Bearer ' || rpad('zqxjkv', 32, 'Ab1')),
    (4, 'connection', 'host=db password=zqxjkvconnection user=app'),
    (5, 'statement', 'ALTER ROLE app PASSWORD ''zqxjkvstatement'''),
    (6, 'pem', format(E'-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----', 'PRIVATE KEY', rpad('zqxjkv', 64, 'Ab1')));

CREATE TABLE api_keys (id int PRIMARY KEY, label text, value text);
INSERT INTO api_keys SELECT g, 'label' || g, 'zqxjkvvalue' || g FROM generate_series(1, 4) g;

-- Only the parent is named in PG_MASK.
CREATE TABLE patient (id int, ward text, illness text) /* partitioned */;
CREATE TABLE patient_early /* partition */;
INSERT INTO patient_early SELECT g, 'ward' || g, 'zqxjkvillness' || g FROM generate_series(1, 4) g;

-- Values that repeat get into pg_stats as common values, and the others as a histogram.
CREATE TABLE device (id int, secret text);
INSERT INTO device SELECT g, 'zqxjkvdevice' || greatest(g, 20) FROM generate_series(1, 40) g;
ANALYZE account;
ANALYZE device;
ANALYZE city;
ANALYZE patient;
ANALYZE patient_early;
