-- $1: the relations, in whose order the rows come. A column is an array, since a large database has very many.
SELECT t.oid::int8, ARRAY(
    SELECT array_to_json(ARRAY[attname::text, format_type(atttypid, atttypmod), may_be_null::text,
        (SELECT description FROM pg_description
         WHERE objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum),
        CASE WHEN is_virtual THEN 'VIRTUAL' WHEN attnotnull AND may_be_null THEN 'NOT NULL NOT VALID' END])
    FROM (
        SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull,
               attgenerated = 'v' AS is_virtual, -- since 18
               false AS is_virtual, -- before 18
               {may_be_null} AS may_be_null
        FROM pg_attribute a
        WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum
    ) a
) AS columns
FROM (SELECT unnest($1::oid[]) AS oid) t
