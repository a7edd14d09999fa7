SELECT datname AS name, pg_get_userbyid(datdba) AS owner, datallowconn AS accepts_connections,
       has_database_privilege(oid, 'CONNECT') AS is_usable,
       CASE WHEN has_database_privilege(oid, 'CONNECT') THEN {size} END AS bytes
FROM pg_database
WHERE NOT datistemplate
ORDER BY datname
