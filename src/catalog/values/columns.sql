-- $1: a relation. The columns that this role may read, each with the type below its domains.
WITH RECURSIVE typed(name, type) AS (
    SELECT attname, atttypid FROM pg_attribute
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND has_column_privilege(attrelid, attnum, 'SELECT')
    UNION ALL
    SELECT name, typbasetype FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
)
SELECT name, CASE WHEN is_built_in THEN typname ELSE '' END AS built_in_type,
       typcategory IN ('N', 'D', 'T', 'S', 'E', 'I')
           AND (is_built_in OR typtype = 'e' OR EXISTS (
               SELECT FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod
               WHERE opcintype = t.oid AND opcdefault AND amname = 'btree')) AS is_ordered
FROM typed JOIN pg_type t ON t.oid = type,
LATERAL (SELECT typnamespace = 'pg_catalog'::regnamespace) b(is_built_in)
WHERE typtype <> 'd'
