-- Every foreign key. One that a partition has from its parent is left out.
SELECT k.conrelid::int8 AS child, k.confrelid::int8 AS parent,
       k.conperiod AS has_period, NOT k.conenforced AS is_unenforced, -- since 18
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = n)
             FROM unnest(k.conkey) n) AS columns,
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = n)
             FROM unnest(k.confkey) n) AS parent_columns,
       (SELECT NOT bool_and(attnotnull) FROM pg_attribute
        WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)) AS nullable
FROM pg_constraint k
WHERE k.contype = 'f'
  AND k.conparentid = 0 -- since 11
ORDER BY k.oid
