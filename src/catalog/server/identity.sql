SELECT current_setting('server_version') AS version, current_database() AS database, current_user AS "user",
       now()::text AS time, rolsuper AS superuser
FROM pg_roles
WHERE rolname = current_user
