-- The functions, types, schemas and extensions that this transaction has locked as DROP does.
WITH locked AS (
    SELECT ARRAY(SELECT objid FROM pg_lock_status()
                 WHERE pid = pg_backend_pid() AND locktype = 'object' AND mode = 'AccessExclusiveLock') AS oids
)
SELECT oid::int8, 'function' AS kind, proname AS name FROM pg_proc WHERE oid = ANY ((SELECT oids FROM locked)::oid[])
UNION ALL
SELECT oid::int8, 'type', typname FROM pg_type WHERE oid = ANY ((SELECT oids FROM locked)::oid[])
    AND (typtype IN ('d', 'e', 'r') OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c')
UNION ALL
SELECT oid::int8, 'schema', nspname FROM pg_namespace WHERE oid = ANY ((SELECT oids FROM locked)::oid[])
UNION ALL
SELECT oid::int8, 'extension', extname FROM pg_extension WHERE oid = ANY ((SELECT oids FROM locked)::oid[])
