-- Every foreign key, at little cost: its tables, and its first column.
SELECT conrelid::int8 AS child, confrelid::int8 AS parent,
       (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[1]) AS "column"
FROM pg_constraint
WHERE contype = 'f'
  AND conparentid = 0 -- since 11
