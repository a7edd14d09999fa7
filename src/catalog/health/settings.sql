-- The settings that can risk data, memory or plans, wherever they are set, and those that wait for a restart.
WITH watched AS (
    SELECT * FROM pg_settings
    WHERE name IN ('fsync', 'full_page_writes', 'autovacuum', 'track_counts', 'synchronous_commit', 'work_mem',
                   'zero_damaged_pages', 'ignore_checksum_failure', 'ignore_invalid_pages', 'shared_buffers',
                   'effective_cache_size')
       OR name ~ '^enable_' AND boot_val = 'on'
       OR pending_restart -- since 9.5
)
SELECT name, reset_val || CASE WHEN unit = 'kB' THEN 'kB' ELSE '' END AS value,
       CASE WHEN unit = '8kB' THEN reset_val::int8 * 8192 END AS page_bytes,
       pending_restart, -- since 9.5
       -- Our own role, database or connection hides the server's value.
       source IN ('user', 'database', 'database user', 'global', 'client', 'session') AS is_ours,
       NULL AS role, NULL AS database, NULL AS "table", NULL::int AS connection_limit, 'server' AS scope
FROM watched
UNION ALL
SELECT name, substr(entry, length(name) + 2), NULL,
       false, -- since 9.5
       false, quote_ident(r.rolname), quote_ident(d.datname), NULL,
       least(NULLIF(r.rolconnlimit, -1), NULLIF(d.datconnlimit, -1)), 'sessions'
FROM (SELECT setrole, setdatabase, unnest(setconfig) AS entry FROM pg_db_role_setting) s
JOIN watched ON name = split_part(entry, '=', 1)
LEFT JOIN pg_roles r ON r.oid = setrole
LEFT JOIN pg_database d ON d.oid = setdatabase
WHERE setrole = 0 OR r.rolcanlogin
UNION ALL
SELECT prefix || option_name, option_value, NULL,
       false, -- since 9.5
       false, NULL, NULL, c.oid::regclass::text, NULL, CASE c.relkind WHEN 'm' THEN 'materialized_view' ELSE 'table' END
FROM pg_class c
LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
CROSS JOIN LATERAL (SELECT '' AS prefix, * FROM pg_options_to_table(c.reloptions)
                    UNION ALL SELECT 'toast.', * FROM pg_options_to_table(t.reloptions)) o
WHERE c.relkind IN ('r', 'm') AND c.relpersistence <> 't' AND option_name = 'autovacuum_enabled'
  AND (c.reloptions IS NOT NULL OR t.reloptions IS NOT NULL)
  -- A table that nobody changes needs no vacuuming.
  AND pg_stat_get_dead_tuples(c.oid) + pg_stat_get_mod_since_analyze(c.oid) > 0
