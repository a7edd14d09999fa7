-- The session $1. It is the same as long as its identity is: its start, its transaction's and, with $2, its statement's.
-- The functions run only if that identity is $3.
SELECT identity, usename AS role, datname AS database, application_name AS application, host(client_addr) AS address, state,
       floor(extract(epoch FROM clock_timestamp() - xact_start))::int8 AS transaction_seconds, query,
       (SELECT rolsuper FROM pg_roles WHERE oid = usesysid) IS TRUE AND NOT current_setting('is_superuser')::bool AS needs_superuser,
       CASE WHEN identity = $3::text AND $2::bool THEN pg_cancel_backend(pid)
            WHEN identity = $3::text THEN pg_terminate_backend(pid) ELSE false END AS was_signalled
FROM pg_stat_activity, LATERAL (SELECT extract(epoch FROM backend_start)
    || concat(' ', extract(epoch FROM xact_start), ' ', CASE WHEN $2::bool THEN extract(epoch FROM query_start) END)) i(identity)
WHERE pid = $1::int AND pid <> pg_backend_pid()
