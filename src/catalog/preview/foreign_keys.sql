-- The foreign keys of the tables $1. The copies that partitions have of their parents' keys are left out.
SELECT conrelid::int8 AS child, confrelid::int8 AS parent,
    ARRAY(SELECT ARRAY[
            (SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[at]),
            (SELECT oprnamespace::regnamespace::text FROM pg_operator WHERE oid = conpfeqop[at]),
            (SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[at])]
        FROM generate_subscripts(conkey, 1) at ORDER BY at) AS columns
FROM pg_constraint k
WHERE conrelid = ANY ($1::oid[]) AND contype = 'f'
    AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid) -- since 11
