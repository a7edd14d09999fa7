-- $1: the tables, or an empty list for all outside the system's schemas.
-- It takes no lock, as pg_get_indexdef would, so it answers while a table is locked.
SELECT i.indrelid::int8 AS "table", i.indexrelid::regclass::text AS name,
       (SELECT amname FROM pg_am WHERE oid = c.relam) AS method,
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[n])
             FROM generate_series(0, array_length(i.indclass::oid[], 1) - 1) n) AS columns,
       ARRAY(SELECT concat_ws(' ', i.indkey[n], i.indclass[n], i.indcollation[n], i.indoption[n])
             FROM generate_series(0, i.indnatts - 1) n) AS signature,
       regexp_replace(concat(i.indexprs, '/', i.indpred), ':location -?\d+', '', 'g') AS expressions,
       i.indisprimary AS "primary", i.indisunique AS "unique", i.indpred IS NOT NULL AS partial,
       i.indisvalid AS valid,
       i.indexrelid IN (SELECT index_relid FROM pg_stat_progress_create_index WHERE index_relid IS NOT NULL) AS building, -- since 12
       i.indisunique OR i.indisexclusion AS enforces,
       c.relispartition AS inherited, -- since 10
       c.relkind = 'I' AS partitioned,
       pg_stat_get_numscans(c.oid) AS scans,
       c.relpages::int8 * current_setting('block_size')::int8 AS bytes
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
WHERE CASE WHEN $1::oid[] = '{}'
           THEN c.relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
           ELSE i.indrelid = ANY ($1::oid[]) END
ORDER BY i.indexrelid
