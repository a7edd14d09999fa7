-- Sizes come from the last VACUUM or ANALYZE, since measuring a table waits for its lock.
SELECT c.oid::regclass::text AS name, pg_stat_get_live_tuples(c.oid) AS live_rows,
       pg_stat_get_dead_tuples(c.oid) AS dead_rows, greatest(c.reltuples, 0)::int8 AS analysed_rows,
       pg_stat_get_mod_since_analyze(c.oid) AS changed_rows, -- since 9.4
       greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid))::timestamptz(0)::text AS last_vacuum,
       greatest(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid))::timestamptz(0)::text AS last_analyze,
       c.relpages::int8 * current_setting('block_size')::int8 AS bytes,
       CASE WHEN c.relpages >= 512 THEN
           (SELECT CASE WHEN count(*) = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
                        THEN sum(avg_width * (1 - null_frac)) END
            FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname AND NOT inherited)
       END AS row_bytes,
       c.relpages >= 512 AND NOT has_table_privilege(c.oid, 'SELECT') AS hides_widths
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
