SELECT current_setting('server_version') AS version, current_database() AS database, current_user AS "user",
       now()::text AS time, current_setting('is_superuser')::bool AS superuser
