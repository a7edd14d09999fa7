-- The table's indexes, then each kind that only tables below it have, by one example. Only those are put into words,
-- which takes locks. A definition is without the names that the reader already has.
WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
), below AS (
    SELECT min(indexrelid::int8)::oid AS oid, count(DISTINCT indrelid) AS on_partitions
    FROM pg_index i
    WHERE indrelid = ANY (ARRAY(SELECT oid FROM family))
      AND (SELECT count(*) = 0 FROM pg_inherits WHERE inhrelid = indexrelid)
    GROUP BY indisunique, indisvalid, indclass::text, indoption::text, indcollation::text,
             regexp_replace(concat(indexprs, '/', indpred), ':location -?[0-9]+', '', 'g'),
             ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[n])
                   FROM generate_series(0, indnatts - 1) n)
    HAVING NOT bool_or(indrelid = $1::oid)
    ORDER BY 2 DESC, 1
    LIMIT 50
)
SELECT c.relname AS name,
       concat(CASE WHEN i.indisunique THEN 'UNIQUE ' END,
              substr(d, strpos(d, i.indrelid::regclass::text || ' USING ') + length(i.indrelid::regclass::text) + 7)) AS definition,
       NULLIF(NOT i.indisvalid, false) AS invalid, shown.on_partitions
FROM (SELECT *, pg_get_indexdef(oid, 0, true) AS d
      FROM (SELECT indexrelid AS oid, NULL::int8 AS on_partitions FROM pg_index WHERE indrelid = $1::oid
            UNION ALL TABLE below) chosen
      OFFSET 0) shown
JOIN pg_index i ON i.indexrelid = shown.oid
JOIN pg_class c ON c.oid = shown.oid
ORDER BY shown.on_partitions DESC NULLS FIRST, NOT i.indisprimary, c.relname
