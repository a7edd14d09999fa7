-- The other clients' connections, the largest group first.
SELECT NULLIF(application_name, '') AS application, usename AS "user", datname AS database, count(*) AS connections,
       sum((state = 'idle')::int) AS idle,
       array_remove(array_agg(CASE WHEN state = 'idle' AND state_change < now() - interval '1 minute'
                                        AND (current_setting('is_superuser')::bool
                                             OR usesysid NOT IN (SELECT oid FROM pg_roles WHERE rolsuper)) THEN pid END
                              ORDER BY state_change), NULL) AS long_idle_pids
FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND usename IS NOT NULL AND datname IS NOT NULL
  AND COALESCE(backend_type = 'client backend', true) -- since 10
GROUP BY 1, 2, 3
ORDER BY 4 DESC, 1, 2, 3
