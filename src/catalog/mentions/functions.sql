-- $1: a name. $2: a table's oid, or 0. The user's functions whose text holds the name. A body written with BEGIN ATOMIC
-- has no text: the server tracks what it uses.
SELECT p.oid::regprocedure::text AS signature, proname AS name, prosrc AS body,
    EXISTS (SELECT FROM pg_trigger WHERE tgfoid = p.oid AND tgrelid = $2::oid) AS is_trigger_of_table
FROM pg_proc p
WHERE p.oid >= 16384 AND prolang NOT IN (12, 13) AND strpos(lower(prosrc), lower($1)) > 0
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
ORDER BY 1
