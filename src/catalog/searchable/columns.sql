-- $1: relations. The columns that this role may read, each with the type below its domains and its array.
WITH RECURSIVE typed(relation, number, name, type, arrays) AS (
    SELECT attrelid, attnum, attname, atttypid, 0 FROM pg_attribute
    WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
      AND has_column_privilege(attrelid, attnum, 'SELECT')
    UNION ALL
    SELECT relation, number, name, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
           arrays + (typtype <> 'd')::int
    FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A' AND typelem <> 0
), keys AS (
    SELECT DISTINCT ON (indrelid) indrelid, indkey::int2[] AS numbers FROM pg_index
    WHERE indrelid = ANY ($1::oid[]) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indrelid, indisprimary DESC, indnatts, indexrelid
)
SELECT relation::int8, name, typname AS type_name, typcategory AS category, arrays,
       typnamespace = 'pg_catalog'::regnamespace AS is_built_in,
       CASE WHEN number = ANY (numbers) THEN cardinality(numbers) END AS key_width
FROM typed JOIN pg_type t ON t.oid = type LEFT JOIN keys ON indrelid = relation
WHERE NOT (typtype = 'd' OR typcategory = 'A' AND typelem <> 0)
ORDER BY relation, number
