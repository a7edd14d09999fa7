-- $1: names. The cast cuts each to 63 bytes, as SQL does.
SELECT wanted, c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relnatts AS width
FROM unnest($1::text[]) wanted
JOIN pg_class c ON c.relname = wanted::name
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
