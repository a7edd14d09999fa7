-- Every index outside the system's schemas.
-- It takes no lock, as pg_get_indexdef would, so it answers while a table is locked.
SELECT c.oid::int8, i.indrelid::int8 AS "table", i.indexrelid::regclass::text AS name,
       (SELECT amname FROM pg_am WHERE oid = c.relam) AS method,
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[n])
             FROM generate_series(0, array_length(i.indclass::oid[], 1) - 1) n) AS columns,
       ARRAY(SELECT concat_ws(' ', i.indkey[n], i.indclass[n], i.indcollation[n], i.indoption[n])
             FROM generate_series(0, i.indnatts - 1) n) AS signature,
       regexp_replace(concat(i.indexprs, '/', i.indpred), ':location -?\d+', '', 'g') AS expressions,
       CASE WHEN c.relam <> 403 THEN c.reloptions::text END AS options, -- 403 is btree
       concat_ws(' ', i.indisunique, i.indisexclusion, i.indimmediate
                 , i.indnullsnotdistinct -- since 15
       ) AS rules,
       i.indisclustered OR c.oid IN (SELECT conindid FROM pg_constraint)
           OR i.indisreplident -- since 9.4
           AS required,
       -- The predicate is a tree of nodes in braces, in which a null test of type 1 is IS NOT NULL.
       CASE WHEN i.indpred::text !~ '\{(?!NULLTEST |VAR |BOOLEXPR :boolop and )|:nulltesttype 0' THEN
           ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = found[1]::int2)
                 FROM regexp_matches(i.indpred::text, ':varattno ([1-9]\d*)', 'g') found)
       END AS not_null_columns,
       i.indisready AS ready,
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent, -- since 10
       i.indisprimary AS "primary", i.indisunique AS "unique", i.indpred IS NOT NULL AS partial,
       i.indisvalid AS valid,
       i.indisunique OR i.indisexclusion AS enforces,
       c.relkind = 'I' AS partitioned,
       pg_stat_get_numscans(c.oid) AS scans,
       c.relpages::int8 * current_setting('block_size')::int8 AS bytes
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
WHERE c.relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
ORDER BY i.indexrelid
