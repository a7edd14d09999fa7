-- $1: the relations, in whose order the rows come. A column is an array, since a large database has very many.
SELECT t.oid::int8, ARRAY(
    SELECT array_to_json(ARRAY[attname::text, format_type(atttypid, atttypmod), (NOT attnotnull OR awaits_validation)::text,
        (SELECT description FROM pg_description
         WHERE objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum),
        CASE WHEN is_virtual THEN 'VIRTUAL' WHEN awaits_validation THEN 'NOT NULL NOT VALID' END])
    FROM (
        SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull,
               attgenerated = 'v' AS is_virtual, -- since 18
               -- Under NOT NULL … NOT VALID, older rows may still hold NULL.
               attnotnull AND (SELECT count(*) > 0 FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' -- since 18
                               AND NOT convalidated AND conkey[1] = attnum) AS awaits_validation -- since 18
               false AS is_virtual, false AS awaits_validation -- before 18
        FROM pg_attribute
        WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum
    ) a
) AS columns
FROM (SELECT unnest($1::oid[]) AS oid) t
