-- Objects that need tables and functions, and that those need in turn.
CREATE EXTENSION cube; CREATE EXTENSION earthdistance;
CREATE TYPE level AS ENUM ('low', 'high');
CREATE FUNCTION rank_of(level) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
CREATE CAST (level AS int) WITH FUNCTION rank_of AS ASSIGNMENT;
CREATE CAST (level AS date) WITH INOUT;
CREATE FUNCTION near(a int, b int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT true';
CREATE OPERATOR <~> (function = near, leftarg = int, rightarg = int, commutator = <~>, negator = <!>);
CREATE OPERATOR <!> (function = int4ne, leftarg = int, rightarg = int, negator = <~>);
CREATE OPERATOR ~~~ (function = rank_of, rightarg = level);
COMMENT ON OPERATOR <~> (int, int) IS 'Close by';
CREATE DEFAULT CONVERSION latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TEXT SEARCH DICTIONARY words (template = simple, stopwords = english, accept = false);
CREATE TEXT SEARCH CONFIGURATION search (copy = simple);
ALTER TEXT SEARCH CONFIGURATION search ALTER MAPPING FOR asciiword WITH words, english_stem;
CREATE TABLE doc (id int PRIMARY KEY CHECK (id <~> 1), body text, level level);
CREATE INDEX ON doc USING gin (to_tsvector('search', body));
CREATE VIEW ranked AS SELECT level::int AS rank, level::date AS day, ~~~ level AS again FROM doc WHERE id <~> 2;
CREATE TABLE log (n int) PARTITION BY LIST (n);
CREATE PUBLICATION "Our feed" WITH (publish = 'insert');
ALTER PUBLICATION "Our feed" ADD TABLE log; -- since 13
ALTER PUBLICATION "Our feed" ADD TABLE doc (id, body) WHERE (id > 0); -- since 15
CREATE PUBLICATION whole FOR TABLES IN SCHEMA public; -- since 15
CREATE PUBLICATION wide;
CREATE TABLE hen (id int PRIMARY KEY, egg int); CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;
CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON ddl_command_start WHEN TAG IN ('DROP TABLE', 'ALTER TABLE') EXECUTE FUNCTION on_ddl();
-- Changes.
DROP VIEW ranked; DROP FUNCTION near CASCADE; DROP OPERATOR <!> (int, int);
CREATE FUNCTION near(x int, y int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT false';
CREATE OPERATOR <~> (function = near, leftarg = int, rightarg = int);
ALTER TABLE doc ADD CHECK (id <~> 1);
DROP CAST (level AS int); CREATE CAST (level AS int) WITH FUNCTION rank_of AS IMPLICIT;
ALTER TEXT SEARCH DICTIONARY words (stopwords, accept = true);
ALTER TEXT SEARCH CONFIGURATION search ALTER MAPPING FOR asciiword, word WITH english_stem;
DROP TABLE log; CREATE TABLE log (n int);
ALTER PUBLICATION "Our feed" SET TABLE log;
ALTER TABLE doc ALTER body TYPE varchar;
ALTER PUBLICATION "Our feed" ADD TABLE doc (id, body) WHERE (id > 0); -- since 15
ALTER PUBLICATION "Our feed" SET (publish_via_partition_root = true); -- since 13
DROP PUBLICATION wide; CREATE PUBLICATION wide FOR ALL TABLES;
ALTER TABLE hen DROP CONSTRAINT hen_egg_fkey; ALTER TABLE egg SET UNLOGGED; ALTER TABLE hen SET UNLOGGED;
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;
ALTER EVENT TRIGGER watch ENABLE ALWAYS;
