-- $1: relations. No roles means PUBLIC.
SELECT polrelid::int8 AS relation, polname AS name, polcmd AS command, polpermissive AS is_permissive,
       ARRAY(SELECT pg_get_userbyid(role) FROM unnest(polroles) role WHERE role <> 0) AS roles,
       pg_get_expr(polqual, polrelid) AS "using", pg_get_expr(polwithcheck, polrelid) AS with_check,
       (SELECT description FROM pg_description WHERE objoid = p.oid AND classoid = p.tableoid) AS comment
FROM pg_policy p
WHERE polrelid = ANY ($1::oid[])
ORDER BY polname
