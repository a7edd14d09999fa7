-- The counters may include earlier transactions, so only a difference means anything.
SELECT c.oid::int8, c.oid::regclass::text AS name, c.relfilenode::int8 AS file,
       COALESCE(pg_partition_root(c.oid)::oid, c.oid)::int8 AS root, -- since 12
       c.oid::int8 AS root, -- before 12
       pg_stat_get_xact_tuples_inserted(c.oid) AS inserted, pg_stat_get_xact_tuples_updated(c.oid) AS updated,
       pg_stat_get_xact_tuples_deleted(c.oid) AS deleted
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
