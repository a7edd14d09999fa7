-- Every relation outside the system's schemas, or in the schema $1. Scalar subqueries keep the plan linear
-- however stale the catalog's own statistics are.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relnatts AS width,
       CASE WHEN c.relkind = 'p' THEN NULL
            WHEN c.reltuples > 0 THEN c.reltuples::int8
            WHEN pg_stat_get_live_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
            WHEN c.reltuples = 0 AND c.relkind IN ('r', 'm') THEN 0 -- since 14
       END AS estimated_rows,
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent, -- since 10
       c.relkind = 'v' AND (SELECT count(*) > 0 FROM pg_depend WHERE classid = 'pg_class'::regclass
                            AND objid = c.oid AND deptype = 'e') AS is_extension_view,
       (SELECT description FROM pg_description
        WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0) AS comment
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND (n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' OR n.nspname = $1::name)
