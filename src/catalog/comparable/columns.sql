-- $1: a relation. Its columns, each with the type below its domains.
WITH RECURSIVE typed(number, type) AS (
    SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT number, typbasetype FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
)
SELECT attname AS name, format_type(atttypid, atttypmod) AS declared_type,
       CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname ELSE '' END AS built_in_type,
       has_column_privilege(attrelid, attnum, 'SELECT') AS is_readable
FROM typed
JOIN pg_type t ON t.oid = type AND typtype <> 'd'
JOIN pg_attribute ON attrelid = $1::oid AND attnum = number
ORDER BY number
