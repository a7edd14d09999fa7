SELECT count(*) AS tables,
       count(NULLIF(has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'), false)) AS readable,
       count(NULLIF(has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE'), false)) AS writable
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
