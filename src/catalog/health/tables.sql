-- Measuring a table waits for its lock, so sizes come from the last VACUUM or ANALYZE.
SELECT oid::int8, oid::regclass::text AS name, relkind = 'p' AS partitioned,
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = t.oid AND relispartition) AS parent, -- since 10
       oid IN (SELECT relation FROM {locks} l
               WHERE mode = 'ShareUpdateExclusiveLock' AND relation IS NOT NULL) AS in_maintenance,
       (SELECT option_value::float8 FROM pg_options_to_table(reloptions) WHERE option_name = 'fillfactor') AS fillfactor,
       relname AS bare_name, EXTRACT(epoch FROM now() - vacuumed)::int8 AS seconds_since_vacuum,
       COALESCE(reloptions::text ~* '[{,]autovacuum_enabled=(f|of|n|0)', false) AS skips_autovacuum,
       (SELECT row_to_json(chunks) FROM (
            SELECT pg_stat_get_live_tuples(s.oid) AS live_chunks, pg_stat_get_dead_tuples(s.oid) AS dead_chunks,
                   s.relpages::int8 * current_setting('block_size')::int8 AS bytes, s.reltuples::int8 AS vacuumed_chunks
            FROM pg_class s
            WHERE s.oid = t.reltoastrelid AND (s.relpages >= 512 OR pg_stat_get_dead_tuples(s.oid) > 0)) chunks) AS toast,
       bytes, greatest(reltuples, 0)::int8 AS analysed_rows,
       pg_stat_get_live_tuples(oid) AS live_rows, pg_stat_get_dead_tuples(oid) AS dead_rows,
       vacuumed::timestamptz(0)::text AS last_vacuum, analysed::timestamptz(0)::text AS last_analyze,
       pg_stat_get_mod_since_analyze(oid) AS changed_rows, -- since 9.4
       -- A session reports its inserts a moment late, so those of a load are counted again after its ANALYZE.
       -- The size tells whether they were new. Changes to a tenth of the table do not count.
       CASE WHEN pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid) > greatest(reltuples, 0) / 10 THEN false
            WHEN analysed IS NULL OR analysed < vacuumed THEN false
            WHEN pg_stat_get_mod_since_analyze(oid) = 0 THEN true -- since 9.4
            WHEN oid IN (SELECT relation FROM {locks} l WHERE mode = 'AccessExclusiveLock') THEN false
            ELSE COALESCE(pg_relation_size(oid) BETWEEN bytes AND bytes * 1.1 + 8192, false)
       END AS unchanged_since_analysis,
       CASE WHEN is_large THEN
           (SELECT sum(avg_width * (1 - null_frac)) FROM pg_stats
            WHERE schemaname = nspname AND tablename = relname AND NOT inherited
            HAVING count(*) = (SELECT count(*) FROM pg_attribute
                               WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped))
       END AS row_bytes,
       is_large AND NOT has_table_privilege(oid, 'SELECT') AS hides_widths
FROM (
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.reloptions, c.reltuples, c.relpages >= 512 AS is_large,
           c.reltoastrelid,
           c.relispartition, -- since 10
           c.relpages::int8 * current_setting('block_size')::int8 AS bytes,
           greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid)) AS vacuumed,
           greatest(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid)) AS analysed
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'm', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
) t
