SELECT polname AS name,
       CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE'
                   ELSE 'ALL' END AS command,
       NULLIF(NOT polpermissive, false) AS restrictive, -- since 10
       ARRAY(SELECT CASE WHEN role = 0 THEN 'public' ELSE pg_get_userbyid(role) END FROM unnest(polroles) role) AS roles,
       pg_get_expr(polqual, polrelid, true) AS "using", pg_get_expr(polwithcheck, polrelid, true) AS with_check
FROM pg_policy
WHERE polrelid = $1::oid
ORDER BY polname
