-- The servers that stream from this one and, on a standby, this one itself.
SELECT concat_ws(' ', application_name, host(client_addr)) AS name, state,
       (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - replay_lsn)::int8 -- since 10
       (CASE WHEN pg_is_in_recovery() THEN pg_last_xlog_replay_location() ELSE pg_current_xlog_location() END - replay_location)::int8 -- before 10
       AS behind_bytes
FROM pg_stat_replication
UNION ALL
SELECT 'this standby',
       CASE WHEN pg_is_wal_replay_paused() THEN 'paused' -- since 10
       CASE WHEN pg_is_xlog_replay_paused() THEN 'paused' -- before 10
            WHEN NOT EXISTS (SELECT 1 FROM pg_stat_wal_receiver) THEN 'not streaming' -- since 9.6
            ELSE 'streaming' END,
       (pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn())::int8 -- since 10
       (pg_last_xlog_receive_location() - pg_last_xlog_replay_location())::int8 -- before 10
WHERE pg_is_in_recovery()
