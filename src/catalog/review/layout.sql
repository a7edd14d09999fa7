-- What decides the work of ALTER TABLE. CREATE TABLE LIKE would hold its lock, rename indexes, and make every CHECK
-- valid. $1: the table's oid, or 0 for the first of $relations.
SELECT
    ARRAY(SELECT json_build_object('name', attname, 'not_null', attnotnull
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum) -- since 18
            , 'type', format_type(atttypid, atttypmod)
            || CASE WHEN attcollation = 0 THEN '' ELSE (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
                FROM pg_collation WHERE oid = attcollation) END
            || CASE WHEN attgenerated = '' THEN '' ELSE (SELECT format(' GENERATED ALWAYS AS (%s) %s', pg_get_expr(adbin, adrelid), -- since 12
                CASE attgenerated WHEN 's' THEN 'STORED' END) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum) END -- since 12
        ) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns,
    ARRAY(SELECT json_build_object('name', conname, 'sql', pg_get_constraintdef(oid))
        FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('n', 'p', 'u', 'x')
        ORDER BY contype) AS constraints,
    ARRAY(SELECT json_build_object('name', conname, 'sql', pg_get_constraintdef(oid),
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)))
        FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' ORDER BY oid) AS checks,
    ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = c.oid AND conindid = indexrelid AND contype <> 'f')) AS indexes
    , pg_get_partkeydef(c.oid) AS partition_key -- since 10
    , pg_get_partition_constraintdef(c.oid) AS partition_condition -- since 10
FROM pg_class c
WHERE c.oid = COALESCE(NULLIF($1::oid, 0), ($relations)[1])
