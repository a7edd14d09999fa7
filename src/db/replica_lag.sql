-- The age of the last commit that was replayed. It also grows while the primary is idle, so it counts only if there is
-- more to replay, or nothing is being received. It runs under the caller's search path.
SELECT pg_catalog.date_part('epoch', pg_catalog.clock_timestamp() OPERATOR(pg_catalog.-)
    COALESCE(pg_catalog.pg_last_xact_replay_timestamp(), pg_catalog.pg_postmaster_start_time())) AS mcp_replica_lag
WHERE pg_catalog.pg_is_in_recovery() AND (
    pg_catalog.pg_last_wal_receive_lsn() OPERATOR(pg_catalog.>) pg_catalog.pg_last_wal_replay_lsn() -- since 10
    pg_catalog.pg_last_xlog_receive_location() OPERATOR(pg_catalog.>) pg_catalog.pg_last_xlog_replay_location() -- before 10
    OR (pg_catalog.pg_stat_get_wal_receiver()).pid IS NULL -- since 9.6
)
