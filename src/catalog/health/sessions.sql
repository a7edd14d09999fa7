-- Other sessions that have a transaction open, wait for a lock, or hold one that is waited for.
WITH waits AS (
    -- On a standby only the replay asks for an exclusive lock, and pg_blocking_pids does not know that process.
    SELECT pid, CASE WHEN pg_is_in_recovery() AND mode = 'AccessExclusiveLock' -- since 9.6
                     THEN ARRAY(SELECT DISTINCT h.pid FROM {locks} h -- since 9.6
                                WHERE h.granted AND (h.database, h.relation) = (l.database, l.relation)) -- since 9.6
                     ELSE pg_blocking_pids(pid) END AS blocked_by, mode, -- since 9.6
    SELECT pid, '{}'::int[] AS blocked_by, mode, -- before 9.6
           locktype, CASE WHEN database = (SELECT oid FROM pg_database WHERE datname = current_database())
                          THEN relation END AS relation
    FROM {locks} l WHERE NOT granted
)
SELECT a.pid, a.usename AS "user", a.datname AS database, a.state,
       CASE WHEN a.state IS NOT NULL THEN ARRAY[left(a.query, 300), length(a.query)::text] END AS query,
       (SELECT rolsuper FROM pg_roles WHERE oid = usesysid) IS TRUE AND NOT current_setting('is_superuser')::bool AS needs_superuser,
       NULLIF(a.application_name, '') AS application, host(a.client_addr) AS address,
       a.wait_event_type || ':' || a.wait_event AS wait_event, -- since 9.6
       greatest(age(a.backend_xmin), age(a.backend_xid)) AS xmin_age, -- since 9.4
       COALESCE(a.datname = current_database(), false) AS in_this_database,
       EXTRACT(epoch FROM now() - a.xact_start)::int8 AS transaction_seconds,
       EXTRACT(epoch FROM now() - a.state_change)::int8 AS state_seconds,
       COALESCE(w.blocked_by, '{}') AS blocked_by, w.mode || ' on ' || w.locktype AS waits_for,
       -- A wait for a row is a wait for a transaction; the tuple lock taken on the way names the table.
       COALESCE(w.relation, (SELECT l.relation FROM {locks} l
                             WHERE w.pid IS NOT NULL AND l.pid = a.pid AND a.datname = current_database()
                               AND (l.locktype = 'tuple' OR l.mode = 'RowExclusiveLock')
                             ORDER BY l.locktype <> 'tuple', l.relation LIMIT 1))::regclass::text AS relation,
       COALESCE(a.backend_type <> 'client backend', false) AS background -- since 10
       a.query LIKE 'autovacuum:%' AS background -- before 10
FROM pg_stat_activity a
LEFT JOIN waits w USING (pid)
WHERE a.pid <> pg_backend_pid()
  AND (a.xact_start IS NOT NULL OR w.pid IS NOT NULL
       OR a.datname = current_database() AND COALESCE(a.backend_xmin, a.backend_xid) IS NOT NULL -- since 9.4
       OR a.pid IN (SELECT unnest(blocked_by) FROM waits))
ORDER BY a.xact_start, a.pid
