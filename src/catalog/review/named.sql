-- $1: a JSON array of names. The tables, views and indexes that have them, in any schema.
SELECT c.oid::int8, nspname AS schema, name, indrelid::int8 AS indexed_table
FROM json_array_elements_text($1::json) AS asked(name)
JOIN pg_class c ON relname = name::name
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_index ON indexrelid = c.oid
WHERE relkind IN ('r', 'p', 'm', 'v', 'f', 'i', 'I')
