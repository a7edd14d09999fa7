-- $1: relations. $4: whether it is for display. No roles means PUBLIC.
SELECT polrelid::int8 AS relation, polname AS name, polcmd AS command,
       polpermissive AS is_permissive, -- since 10
       true AS is_permissive, -- before 10
       ARRAY(SELECT pg_get_userbyid(role) FROM unnest(polroles) role WHERE role <> 0) AS roles,
       pg_get_expr(polqual, polrelid, $4::bool) AS "using", pg_get_expr(polwithcheck, polrelid, $4::bool) AS with_check,
       (SELECT description FROM pg_description WHERE objoid = p.oid AND classoid = p.tableoid) AS comment
FROM pg_policy p
WHERE polrelid = ANY ($1::oid[])
ORDER BY polname
