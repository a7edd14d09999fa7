-- The servers that stream from this one and, on a standby, this one itself.
SELECT concat_ws(' ', application_name, host(client_addr)) AS name, state,
       (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - replay_lsn)::int8 -- since 10
       (CASE WHEN pg_is_in_recovery() THEN pg_last_xlog_replay_location() ELSE pg_current_xlog_location() END - replay_location)::int8 -- before 10
       AS behind_bytes,
       EXTRACT(epoch FROM replay_lag)::int8 AS behind_seconds, -- since 10
       NULL::int8 AS behind_seconds, -- before 10
       age(backend_xmin) AS xmin_age, -- since 9.4
       sync_state, false AS is_this_server, NULL::bool AS in_conflict
FROM pg_stat_replication
UNION ALL
SELECT 'this standby',
       CASE WHEN pg_is_wal_replay_paused() THEN 'paused' -- since 10
       CASE WHEN pg_is_xlog_replay_paused() THEN 'paused' -- before 10
            WHEN NOT EXISTS (SELECT 1 FROM pg_stat_wal_receiver) THEN 'not streaming' -- since 9.6
            ELSE 'streaming' END,
       (pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn())::int8 -- since 10
       (pg_last_xlog_receive_location() - pg_last_xlog_replay_location())::int8 -- before 10
       -- With nothing to replay, the age of the last commit says only that the primary is quiet.
       , CASE WHEN pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn() -- since 10
       , CASE WHEN pg_last_xlog_receive_location() > pg_last_xlog_replay_location() -- before 10
              THEN EXTRACT(epoch FROM now() - pg_last_xact_replay_timestamp())::int8 END,
       NULL, -- since 9.4
       NULL, true,
       (SELECT COALESCE(wait_event ~ '^RecoveryConflict' OR wait_event_type IN ('Lock', 'BufferPin'), false) -- since 13
        FROM pg_stat_activity WHERE backend_type = 'startup') -- since 13
       NULL -- before 13
WHERE pg_is_in_recovery()
