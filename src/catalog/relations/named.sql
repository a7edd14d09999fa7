-- $1: a name. The cast cuts it to 63 bytes, as SQL does.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relnatts AS width
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = $1::name AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
