-- Measuring a table that is locked exclusively would wait, so its last estimate stands in.
SELECT c.oid::regclass::text AS "table",
       CASE WHEN c.oid IN (SELECT relation FROM {locks} l WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
            THEN c.relpages::int8 * current_setting('block_size')::int8
            ELSE pg_total_relation_size(c.oid) END AS total_bytes
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 2 DESC NULLS LAST
LIMIT 10
