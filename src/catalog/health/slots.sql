SELECT slot_name AS name, slot_type AS type, active,
       COALESCE(wal_status = 'lost', false) AS lost, -- since 13
       age(xmin) AS xmin_age, age(catalog_xmin) AS catalog_xmin_age,
       synced AND pg_is_in_recovery() AS synced, -- since 17
       (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END -- since 10
       (CASE WHEN pg_is_in_recovery() THEN pg_last_xlog_replay_location() ELSE pg_current_xlog_location() END -- before 10
        - restart_lsn)::int8 AS retained_bytes
FROM pg_replication_slots
