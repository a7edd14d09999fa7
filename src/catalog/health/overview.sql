-- It reads no view, since any of them may be denied to this role.
SELECT current_setting('is_superuser')::bool
       OR pg_has_role('pg_read_all_stats', 'USAGE') -- since 10
       AS sees_all_sessions,
       has_table_privilege('pg_locks', 'SELECT') AND has_function_privilege('pg_lock_status()', 'EXECUTE') AS sees_locks,
       has_function_privilege('pg_ls_waldir()', 'EXECUTE') -- since 12
           AND has_function_privilege('pg_ls_archive_statusdir()', 'EXECUTE') AS sees_wal, -- since 12
       CASE WHEN NOT pg_is_in_recovery() THEN NULLIF(current_setting('synchronous_standby_names'), '')
       END AS synchronous_standbys,
       current_setting('track_counts')::bool AS tracks_counts,
       current_setting('autovacuum')::bool AS autovacuum,
       current_setting('max_connections')::int8 AS max_connections,
       current_setting('max_connections')::int8 - current_setting('superuser_reserved_connections')::int8
           - current_setting('reserved_connections')::int8 -- since 16
           AS connection_limit,
       current_setting('autovacuum_freeze_max_age')::int8 AS freeze_max_age,
       current_setting('max_locks_per_transaction')::int8 AS locks_per_transaction,
       (SELECT quote_ident(nspname) FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'pg_stat_statements') AS statements_schema
