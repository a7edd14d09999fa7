-- $1: a name. The tables, views and indexes that have it, in any schema.
SELECT c.oid::int8, nspname AS schema, indrelid::int8 AS indexed_table
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_index ON indexrelid = c.oid
WHERE relname = $1::name AND relkind IN ('r', 'p', 'm', 'v', 'f', 'i', 'I')
