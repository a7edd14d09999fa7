SELECT pg_catalog.split_part(setting, '=', 1) AS pinned, setrole OPERATOR(pg_catalog.<>) 0
FROM (SELECT setrole, pg_catalog.unnest(setconfig) AS setting
      FROM pg_catalog.pg_db_role_setting
      WHERE (setrole OPERATOR(pg_catalog.=) 0 OR pg_catalog.pg_get_userbyid(setrole) OPERATOR(pg_catalog.=) session_user)
        AND (setdatabase OPERATOR(pg_catalog.=) 0 OR setdatabase OPERATOR(pg_catalog.=) (
            SELECT oid FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database()))) s
WHERE setting OPERATOR(pg_catalog.~) '^[^=]+[.][^=]+=.'
