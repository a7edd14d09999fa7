SELECT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
       OR pg_has_role('pg_read_all_stats', 'USAGE') -- since 10
       AS sees_all_sessions,
       current_setting('track_counts')::bool AS tracks_counts,
       current_setting('autovacuum')::bool AS autovacuum,
       (SELECT sum(numbackends) FROM pg_stat_database)::int8 AS connections,
       current_setting('max_connections')::int8
           - current_setting('superuser_reserved_connections')::int8 AS connection_limit,
       current_setting('autovacuum_freeze_max_age')::int8 AS freeze_max_age,
       (SELECT stats_reset::timestamptz(0)::text FROM pg_stat_database WHERE datname = current_database()) AS counting_since
