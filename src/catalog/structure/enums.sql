SELECT t.oid::regtype::text AS name, n.nspname AS schema, has_schema_privilege(n.oid, 'USAGE') IS TRUE AS is_usable,
       ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labels
FROM pg_type t
JOIN pg_namespace n ON n.oid = t.typnamespace
WHERE t.typtype = 'e'
ORDER BY 1
