SELECT true AS of_role, rolname AS name, rolconnlimit AS most FROM pg_roles WHERE rolconnlimit > 0 AND NOT rolsuper
UNION ALL
SELECT false, datname, datconnlimit FROM pg_database WHERE datconnlimit > 0
