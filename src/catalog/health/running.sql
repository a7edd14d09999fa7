-- What the other sessions of the whole server are running at this moment.
SELECT pid, usename AS "user", datname AS database, NULLIF(application_name, '') AS application,
       host(client_addr) AS address, query_start::text AS started,
       floor(EXTRACT(epoch FROM clock_timestamp() - query_start))::int8 AS seconds,
       left(query, 300) AS query, length(query) AS query_chars,
       (SELECT rolsuper FROM pg_roles WHERE oid = usesysid) IS TRUE AND NOT current_setting('is_superuser')::bool AS needs_superuser,
       octet_length(query) + 4 >= (SELECT setting::int FROM pg_settings WHERE name = 'track_activity_query_size')
           AS is_cut_by_server,
       md5(concat(datid, ' ', regexp_replace(query, '''[^'']*''|\m\d+', '', 'g'))) AS shape,
       wait_event_type || ':' || wait_event AS wait, -- since 9.6
       CASE WHEN waiting THEN 'Lock:unknown' END AS wait, -- before 9.6
       backend_type = 'client backend' AS is_client -- since 10
       query NOT LIKE 'autovacuum:%' AS is_client -- before 10
FROM pg_stat_activity
WHERE state = 'active' AND pid <> pg_backend_pid() AND query_start IS NOT NULL
  AND backend_type <> 'walsender' -- since 10
