-- Measuring a table waits for its lock, so sizes come from the last VACUUM or ANALYZE.
SELECT c.oid::regclass::text AS name, pg_stat_get_live_tuples(c.oid) AS live_rows,
       pg_stat_get_dead_tuples(c.oid) AS dead_rows, greatest(c.reltuples, 0)::int8 AS analysed_rows,
       pg_stat_get_mod_since_analyze(c.oid) AS changed_rows, -- since 9.4
       -- A session reports its inserts a moment late, so those of a load are counted again after its ANALYZE.
       CASE WHEN pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) > 0 THEN false
            WHEN pg_stat_get_mod_since_analyze(c.oid) = 0 THEN true -- since 9.4
            WHEN c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL) THEN false
            ELSE COALESCE(pg_relation_size(c.oid) = c.relpages::int8 * current_setting('block_size')::int8
                 AND pg_stat_get_last_analyze_time(c.oid) >= greatest(pg_stat_get_last_vacuum_time(c.oid),
                                                                      pg_stat_get_last_autovacuum_time(c.oid), '-infinity'), false)
       END AS unchanged_since_analysis,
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
