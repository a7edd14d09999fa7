-- The kinds of object that pg_definition does not make, and words that versions print differently.
CREATE SCHEMA spare; CREATE TABLE spare.one (id serial PRIMARY KEY); CREATE COLLATION spare.plain FROM "C";
CREATE EXTENSION citext SCHEMA app;
CREATE OPERATOR app.=== (function = int4eq, leftarg = int, rightarg = int);
CREATE CAST (app.mood AS int) WITH INOUT;
CREATE FUNCTION app.on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION app.on_ddl();
CREATE PUBLICATION feed FOR TABLE app.empty;
CREATE TEXT SEARCH DICTIONARY app.words (template = simple); CREATE TEXT SEARCH CONFIGURATION app.search (copy = simple);
CREATE CONVERSION app.latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE USER MAPPING FOR reader SERVER "far away";
ALTER DEFAULT PRIVILEGES FOR ROLE reader IN SCHEMA app GRANT ALL ON TABLES TO writer;
REVOKE EXECUTE ON FUNCTION pg_sleep(float8) FROM PUBLIC;
CREATE TABLE app.plain (a int, b int NOT NULL, json text CHECK (json <> ''), at timestamptz DEFAULT '2020-01-01 00:00+00', gap interval DEFAULT '1 day');
CREATE VIEW app.simple AS SELECT p.a, json, b + 1, a::text::app.mood AS mood FROM app.plain p WHERE a > 0 GROUP BY a, b, json ORDER BY b;
CREATE VIEW app.joined AS SELECT x.a FROM app.plain x JOIN app.plain y ON x.a = y.b;
CREATE TABLE app.worded (at timestamp DEFAULT (now() AT TIME ZONE 'utc'), t text CHECK (trim(t) <> trim(leading 'x' from substring(t from 2 for 3))),
    CHECK (substring(trim(trailing from t) from 2) <> ((at + '1 day') AT TIME ZONE t)::text));
CREATE TABLE app.respelt (day date CHECK (extract(dow from day) <= 5), year int DEFAULT extract(year from now()),
    t text CHECK (position('@' in t || 'x') > 1 AND overlay(t placing 'x' from 2 for 3) <> overlay(t placing 'y' from 2)));
CREATE VIEW app.respelt_view AS SELECT extract(year from day)::int AS y, position('a' in t) AS p, substring(t from 'x' for '#') AS s
    FROM app.respelt WHERE (now(), now()) OVERLAPS (now(), interval '1 day') AND extract(month from day) <> 2;
