-- For each relation: the sets of plain columns that are unique over all of it, the primary key first, and the columns
-- that may be keys or refer to one. Records are arrays, since a large database has very many.
SELECT c.oid::int8,
       ARRAY(SELECT json_build_array(i.indisprimary, ARRAY(
                 SELECT (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = i.indkey[n])
                 FROM generate_series(0, array_length(i.indclass::oid[], 1) - 1) n))
             FROM pg_index i
             WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
             ORDER BY NOT i.indisprimary) AS unique_keys,
       ARRAY(SELECT json_build_array(attname, atttypid::int8, NOT attnotnull)
             FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
               AND (right(lower(attname::text), 2) IN ('id', 'no', 'by', 'sk')
                    OR right(lower(attname::text), 3) = 'key'
                    OR right(lower(attname::text), 4) IN ('code', 'type')
                    OR right(lower(attname::text), 6) = 'number'
                    OR attnum = 1
                    -- A name that is a unique key somewhere.
                    OR attname IN (SELECT (SELECT u.attname FROM pg_attribute u WHERE u.attrelid = indrelid AND u.attnum = indkey[0])
                                   FROM pg_index
                                   WHERE indisunique AND indrelid >= 16384 AND array_length(indclass::oid[], 1) = 1
                                   GROUP BY 1)
                    -- An integer or uuid with a table's name.
                    OR (atttypid IN (20, 21, 23, 2950) AND EXISTS (SELECT FROM pg_class WHERE relname = attname OFFSET 0)))
             ORDER BY attnum) AS columns
FROM pg_class c
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND c.oid >= 16384 -- the first oid that is not the system's
  AND NOT c.relispartition -- since 10
