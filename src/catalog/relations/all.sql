-- Every relation outside the system's schemas, or in the schema $1. Scalar subqueries keep the plan linear
-- however stale the catalog's own statistics are.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relnatts AS width,
       {estimated_rows} AS estimated_rows,
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent, -- since 10
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND inhseqno = 1) AS inherits,
       CASE WHEN (SELECT count(*) FROM pg_inherits WHERE inhrelid = c.oid) = 1 THEN
           (SELECT bool_and(attinhcount > 0) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
       END IS TRUE AS only_inherits,
       (SELECT (SELECT extname FROM pg_extension WHERE oid = refobjid) FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' LIMIT 1) AS extension,
       c.relrowsecurity AS row_security, -- since 9.5
       {access} AS access,
       (has_schema_privilege(n.oid, 'USAGE') AND (has_table_privilege(c.oid, 'SELECT, DELETE, TRUNCATE')
           OR has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE'))) IS FALSE AS is_unusable,
       (SELECT description FROM pg_description
        WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0) AS comment
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND (n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' OR n.nspname = $1::name)
