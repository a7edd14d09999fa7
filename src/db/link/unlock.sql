-- Releases this backend's advisory locks, but for those in $1. One that was taken twice must be released twice, and
-- only a failure to release it shows that it is gone.
WITH RECURSIVE attempt AS (
    SELECT classid::int8 AS high, objid::int8 AS low, objsubid = 1 AS is_one_key, mode = 'ShareLock' AS is_shared,
           true AS was_held
    FROM pg_lock_status()
    WHERE locktype = 'advisory' AND pid = pg_backend_pid()
      AND concat_ws(' ', classid, objid, objsubid, mode) <> ALL ($1::text[])
    UNION ALL
    SELECT high, low, is_one_key, is_shared,
           CASE WHEN is_one_key AND is_shared THEN pg_advisory_unlock_shared(high << 32 | low)
                WHEN is_one_key THEN pg_advisory_unlock(high << 32 | low)
                WHEN is_shared THEN pg_advisory_unlock_shared(high::bit(32)::int4, low::bit(32)::int4)
                ELSE pg_advisory_unlock(high::bit(32)::int4, low::bit(32)::int4) END
    FROM attempt
    WHERE was_held
)
SELECT count(*) FROM attempt
