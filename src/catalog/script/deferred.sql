-- The constraints that are checked at COMMIT, on the tables that this transaction has used.
SELECT DISTINCT format('%I.%I', nspname, conname) AS name
FROM pg_trigger t
JOIN pg_constraint c ON c.oid = tgconstraint
JOIN pg_namespace n ON n.oid = connamespace
WHERE tginitdeferred AND has_schema_privilege(n.oid, 'USAGE')
  AND tgrelid = ANY (ARRAY(SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid()))
