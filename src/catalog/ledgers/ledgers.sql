-- $1 to $5, for each tool: its ledger's name, schemas and columns, its query, and the script's version or ''.
-- $relations: those of the names that are on the search path.
-- Only a plain table with built-in types and no policy in force is read, so that nobody's code runs.
-- query_to_xml runs a query that is built here. One without columns needs no libxml.
SELECT name, relname AS table_name, version, can_read,
       CASE WHEN can_read AND version <> ''
            THEN query_to_xml(format(applied, 'ONLY ' || name, version), false, true, '')::text <> ''
            ELSE false END AS has_version
FROM (
  SELECT DISTINCT ON (c.oid) format('%I.%I', nspname, relname) AS name, relname, applied, version,
         has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
           AND NOT row_security_active(c.oid) AS can_read
  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
         WITH ORDINALITY tool (ledger, schemas, columns, applied, version, place)
  JOIN pg_class c ON relname = ledger::name AND relkind = 'r' AND relpersistence <> 't'
  JOIN pg_namespace n ON n.oid = relnamespace
  WHERE (c.oid = ANY ($relations) OR nspname LIKE schemas
           AND (schemas <> '%' OR NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY ($relations) AND relname = c.relname)))
    AND string_to_array(columns, ' ') <@ ARRAY(
      SELECT attname::text FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
      WHERE attrelid = c.oid AND typnamespace = 'pg_catalog'::regnamespace)
  ORDER BY c.oid, place
  LIMIT 20
) found
ORDER BY name
