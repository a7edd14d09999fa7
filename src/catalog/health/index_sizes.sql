-- Sizes are those of the last VACUUM or ANALYZE. An index on an expression has no width here.
SELECT c.oid::regclass::text AS name, t.oid::int8 AS "table", c.reltuples::int8 AS entries,
       c.relpages::int8 * current_setting('block_size')::int8 AS bytes,
       (SELECT option_value::float8 FROM pg_options_to_table(c.reloptions) WHERE option_name = 'fillfactor') AS fillfactor,
       (SELECT sum(avg_width) FROM pg_attribute a JOIN pg_stats s USING (attname)
        WHERE attrelid = t.oid AND attnum = ANY (i.indkey::int2[])
          AND schemaname = n.nspname AND tablename = t.relname AND NOT inherited
        HAVING count(*) = i.indnatts) AS entry_bytes
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_class t ON t.oid = i.indrelid
JOIN pg_namespace n ON n.oid = t.relnamespace
WHERE c.relam = (SELECT oid FROM pg_am WHERE amname = 'btree') AND c.relpages >= 512 AND c.reltuples >= 0
  AND i.indisvalid AND NOT i.indisexclusion AND n.nspname !~ '^pg_'
