-- $1: the relations, in whose order the columns come.
SELECT t.oid::int8 AS "table", a.name, a.type, a.nullable, a.comment
FROM (SELECT unnest($1::oid[]) AS oid) t,
LATERAL (
    SELECT attname AS name, format_type(atttypid, atttypmod) AS type, NOT attnotnull AS nullable,
           (SELECT description FROM pg_description
            WHERE objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum) AS comment
    FROM pg_attribute
    WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
) a
