-- The reported lag in time stays as it was once a standby has caught up, so it counts only while there is more to
-- replay. One that is half an hour behind is taken to be delayed on purpose.
SELECT application_name AS name, bytes
FROM pg_stat_replication, LATERAL (SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), replay_lsn)::int8) lag(bytes)
WHERE (bytes > 64 * 1024 * 1024 OR bytes > 0 AND replay_lag > '10 s') AND (replay_lag < '30 min') IS NOT FALSE
ORDER BY bytes DESC
