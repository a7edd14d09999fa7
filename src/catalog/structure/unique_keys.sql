-- Sets of plain columns that are unique over a whole table. $1: the tables.
SELECT i.indrelid::int8 AS "table", i.indisprimary AS "primary",
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[n])
             FROM generate_series(0, array_length(i.indclass::oid[], 1) - 1) n) AS columns
FROM pg_index i
WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
  AND i.indrelid = ANY ($1::oid[])
  AND i.indrelid >= 16384 -- the first oid that is not the system's
