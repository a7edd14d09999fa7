-- Every relation outside the system's schemas. Its size is an estimate, since asking for the true one waits for locks.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       ARRAY(SELECT inhrelid::int8 FROM pg_inherits WHERE inhparent = c.oid) AS children,
       GREATEST(c.relpages, pg_stat_get_live_tuples(c.oid) / 100)
           + COALESCE((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0) AS pages,
       c.relrowsecurity AND row_security_active(c.oid) AS policies_apply,
       {access} AS access
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relispopulated
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
