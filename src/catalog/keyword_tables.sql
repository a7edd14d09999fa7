-- $1: keywords in lower case. The tables and views that have such a name, in any letter case.
SELECT lower(c.relname) AS keyword, n.nspname AS schema, c.relname AS name
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE lower(c.relname) = ANY ($1::text[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
ORDER BY 2, 3
LIMIT 3
