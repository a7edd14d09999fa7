-- Counts of this backend that have not been flushed yet. Nothing lists them, so every table is asked.
SELECT oid::int8, pg_stat_get_xact_tuples_inserted(oid) AS inserted, pg_stat_get_xact_tuples_updated(oid) AS updated,
       pg_stat_get_xact_tuples_deleted(oid) AS deleted
FROM pg_class
WHERE CASE WHEN relkind IN ('r', 'm', 't') THEN pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
                                           + pg_stat_get_xact_tuples_deleted(oid) > 0 END
