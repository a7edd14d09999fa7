-- What a backend's long command has got to. $ours picks the backend out of pg_stat_activity.
SELECT phase || COALESCE(', ' || least(100, 100 * done / NULLIF(total, 0)) || '%', '') AS phase
FROM (
    SELECT NULL::int AS pid, NULL::text AS phase, 0::int8 AS done, 0::int8 AS total
    UNION ALL SELECT pid, phase, heap_blks_scanned, heap_blks_total FROM pg_stat_progress_vacuum -- since 9.6
    UNION ALL SELECT pid, phase, heap_blks_scanned, heap_blks_total FROM pg_stat_progress_cluster -- since 12
    UNION ALL SELECT pid, phase, CASE WHEN tuples_total > 0 THEN tuples_done ELSE blocks_done END, -- since 12
                     CASE WHEN phase LIKE 'waiting%' THEN 0 WHEN tuples_total > 0 THEN tuples_total ELSE blocks_total END -- since 12
              FROM pg_stat_progress_create_index -- since 12
) progress
WHERE pid IN (SELECT pid FROM pg_stat_activity WHERE $ours)
