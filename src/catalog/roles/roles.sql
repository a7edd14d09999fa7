SELECT r.oid::int8, r.rolname AS name, r.rolname IN (session_user, current_user) AS is_ours,
    array_remove(ARRAY[
        CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
        CASE WHEN rolbypassrls THEN 'BYPASSRLS' END, -- since 9.5
        CASE WHEN rolcreatedb THEN 'CREATEDB' END, CASE WHEN rolreplication THEN 'REPLICATION' END
    ], NULL) AS special_attributes,
    concat_ws(' ', rolcanlogin, rolinherit, rolconnlimit, extract(epoch FROM rolvaliduntil)) AS other_attributes,
    ARRAY(SELECT setdatabase || ' ' || unnest(setconfig) FROM pg_db_role_setting WHERE setrole IN (r.oid, 0) ORDER BY 1) AS settings,
    (SELECT COALESCE(json_agg(json_build_array(roleid::int8, concat_ws(' ',
        inherit_option, set_option, -- since 16
        admin_option))), '[]') FROM pg_auth_members WHERE member = r.oid) AS memberships
FROM pg_roles r
