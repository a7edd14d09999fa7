-- $1: a schema, or '' for all. What the other files here can describe, apart from the system's and extensions' own.
WITH schemas AS (
    SELECT oid, nspname FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND $1 IN ('', nspname::text))
SELECT 'relation' AS class, c.oid::int8, nspname AS schema, relname AS name, NULL AS arguments,
       CASE WHEN relispartition THEN (SELECT min(inhparent::int8) FROM pg_inherits WHERE inhrelid = c.oid)
            WHEN relkind = 'S' THEN (SELECT min(refobjid::int8) FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid
                                     AND refclassid = c.tableoid AND deptype IN ('a', 'i')) END AS "table"
FROM pg_class c JOIN schemas n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
  AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
UNION ALL
SELECT 'function', p.oid::int8, nspname, proname, oidvectortypes(proargtypes), NULL
FROM pg_proc p JOIN schemas n ON n.oid = pronamespace
WHERE p.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype IN ('e', 'i'))
UNION ALL
SELECT 'type', t.oid::int8, nspname, typname, NULL, NULL
FROM pg_type t JOIN schemas n ON n.oid = typnamespace
WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype IN ('e', 'i'))
