-- What the awkward objects need, and pg_definition does not make.
CREATE SCHEMA "Odd ""one"".x";
CREATE SCHEMA app;
GRANT USAGE ON SCHEMA app TO PUBLIC;
CREATE COLLATION app."By bytes" FROM "C";
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER "far away" FOREIGN DATA WRAPPER nothing;
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
