-- $1: a role. What it would be given at a login to this database, where a setting for the database wins.
SELECT DISTINCT ON (1) lower(split_part(setting, '=', 1)) AS name, substr(setting, strpos(setting, '=') + 1) AS value
FROM (SELECT setdatabase, unnest(setconfig) AS setting
      FROM pg_db_role_setting
      WHERE setrole <> 0 AND pg_get_userbyid(setrole) = $1::name
        AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))) s
ORDER BY 1, setdatabase DESC
