-- What the role can do beyond reading, by itself or through a role that it may become.
SELECT ARRAY(
    SELECT DISTINCT power
    FROM (
        SELECT unnest(ARRAY[
            CASE WHEN rolsuper THEN 'act as a superuser' END,
            CASE WHEN rolcreaterole THEN 'create roles' END,
            CASE WHEN rolcreatedb THEN 'create databases' END,
            CASE WHEN rolreplication THEN 'replicate the cluster' END,
            CASE WHEN rolbypassrls THEN 'bypass row security' END, -- since 9.5
            CASE WHEN rolname ~ '^pg_.*_server_(files|program)$' THEN 'reach the server''s files or programs' END
        ]) AS power
        FROM pg_roles
        WHERE pg_has_role(oid, 'MEMBER')
    ) p
    WHERE power IS NOT NULL
    ORDER BY power
) AS value
