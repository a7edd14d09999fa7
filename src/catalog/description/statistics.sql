-- $1: relations.
SELECT stxrelid::int8 AS relation, (SELECT nspname FROM pg_namespace WHERE oid = stxnamespace) AS schema, stxname AS name,
       pg_get_statisticsobjdef(s.oid) AS definition, pg_get_userbyid(stxowner) AS owner,
       NULLIF(stxstattarget, -1) AS target, -- since 13
       (SELECT description FROM pg_description WHERE objoid = s.oid AND classoid = s.tableoid) AS comment
FROM pg_statistic_ext s
WHERE stxrelid = ANY ($1::oid[])
ORDER BY stxname
