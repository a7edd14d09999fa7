SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, obj_description(oid, 'pg_namespace') AS comment,
       nspname ~ '^pg_' OR nspname = 'information_schema' AS system, has_schema_privilege(oid, 'USAGE, CREATE') AS is_usable
FROM pg_namespace
ORDER BY nspname
