-- $1: a table. Each kind of index that only its descendants have, by one example, since printing one takes a lock.
WITH RECURSIVE {family}, below AS (
    SELECT min(indexrelid::int8)::oid AS oid, count(DISTINCT indrelid) AS table_count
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
SELECT c.relname AS name, pg_get_indexdef(c.oid, 0, true) AS definition, i.indisvalid AS is_valid, table_count
FROM below
JOIN pg_index i ON i.indexrelid = below.oid
JOIN pg_class c ON c.oid = below.oid
ORDER BY table_count DESC, NOT i.indisprimary, c.relname
