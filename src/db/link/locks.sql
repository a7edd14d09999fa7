-- The advisory locks that this backend holds.
SELECT concat_ws(' ', classid, objid, objsubid, mode) AS name
FROM pg_lock_status()
WHERE locktype = 'advisory' AND pid = pg_backend_pid()
