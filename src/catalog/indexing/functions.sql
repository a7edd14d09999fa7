-- $1: names. An extension's test with a support function can turn itself into an index condition.
SELECT DISTINCT proname AS name
FROM pg_proc
WHERE proname = ANY ($1::name[]) AND prorettype = 'bool'::regtype AND pronamespace <> 'pg_catalog'::regnamespace
  AND prosupport::oid <> 0 -- since 12
  AND false -- before 12
