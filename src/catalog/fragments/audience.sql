-- A query for WITH: PUBLIC, and the roles as which an API such as PostgREST lets anyone in.
audience AS (
    SELECT 0::oid AS id, 'public'::name AS role
    UNION ALL
    SELECT r.oid, r.rolname FROM pg_roles r
    -- A role that bypasses row security is trusted on purpose.
    WHERE NOT r.rolsuper AND r.rolname !~ '^pg_'
      AND NOT r.rolbypassrls -- since 9.5
      AND (r.rolname IN ('anon', 'authenticated', 'web_anon')
           OR EXISTS (SELECT FROM pg_roles a WHERE a.rolname = 'authenticator' AND NOT a.rolsuper
                                               AND a.oid <> r.oid AND pg_has_role(a.oid, r.oid, 'MEMBER')))
)
