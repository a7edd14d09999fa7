-- $1: the relations, in whose order the columns come.
SELECT t.oid::int8 AS "table", a.*
FROM (SELECT unnest($1::oid[]) AS oid) t,
LATERAL (
    SELECT attname AS name, format_type(atttypid, atttypmod) AS type,
           -- Under NOT NULL … NOT VALID, older rows may still hold NULL.
           attnotnull AND (SELECT count(*) > 0 FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum) OR -- since 18
           NOT attnotnull AS nullable,
           CASE WHEN attgenerated = 'v' THEN 'VIRTUAL' -- since 18
                WHEN attnotnull AND (SELECT count(*) > 0 FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum) -- since 18
                THEN 'NOT NULL NOT VALID' END AS mark, -- since 18
           (SELECT description FROM pg_description
            WHERE objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum) AS comment
    FROM pg_attribute
    WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
) a
