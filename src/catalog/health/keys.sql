-- Foreign keys as they were declared, without the copies that partitions get.
SELECT conname AS name, conrelid::int8 AS "table",
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = n)
             FROM unnest(conkey) n) AS columns
FROM pg_constraint
WHERE contype = 'f'
  AND conparentid = 0 -- since 11
ORDER BY array_length(conkey, 1) DESC, oid
