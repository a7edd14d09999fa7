-- The sequences that this transaction has used. Their locks outlive a rollback to a savepoint.
SELECT c.oid::regclass::text AS name,
       has_sequence_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS readable
FROM pg_class c
WHERE c.relkind = 'S' AND c.relpersistence <> 't' AND c.oid = ANY (ARRAY(
    SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid()
    AND mode = 'RowExclusiveLock' -- since 10
))
ORDER BY 1
LIMIT 20
