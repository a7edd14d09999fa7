-- $1: whether to include the system's.
SELECT n.nspname AS schema, p.proname AS name, pg_get_function_identity_arguments(p.oid) AS arguments,
       pg_get_function_result(p.oid) AS returns,
       (has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')) IS TRUE AS is_usable,
       (SELECT count(*) > 0 FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e') AS in_extension,
       (SELECT description FROM pg_description WHERE objoid = p.oid AND classoid = 'pg_proc'::regclass) AS comment
FROM pg_proc p
JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE (n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' OR $1::bool)
  AND p.prorettype <> 'internal'::regtype AND NOT 'internal'::regtype::oid = ANY (p.proargtypes::oid[])
