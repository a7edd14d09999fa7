-- The relations that this transaction has locked in order to change them. No other can have changed, so the catalog
-- is not walked. One that has no kind is gone: dropped, or a rewrite's scratch copy.
SELECT l.relation::int8 AS oid, l.modes, c.relkind AS kind, c.relname AS bare_name, c.relfilenode::int8 AS file,
       CASE WHEN c.relkind = 'r' AND 'AccessExclusiveLock' = ANY (l.modes)
            THEN pg_relation_size(l.relation) = 0 END AS is_empty,
       current_setting('track_counts')::bool AS is_counted,
       COALESCE(c.relpersistence = 't', false) AS temporary, l.relation::regclass::text AS name,
       l.root::int8, l.root::regclass::text AS root_name,
       pg_stat_get_xact_tuples_inserted(l.relation) AS inserted, pg_stat_get_xact_tuples_updated(l.relation) AS updated,
       pg_stat_get_xact_tuples_deleted(l.relation) AS deleted,
       COALESCE(pg_has_role(c.relowner, 'USAGE'), false) AS owned,
       ARRAY(SELECT CASE WHEN NOT tgisinternal THEN
                        (SELECT format('%I.%I', nspname, tgname) FROM pg_namespace n WHERE n.oid = c.relnamespace) END
             FROM pg_trigger WHERE tgrelid = l.relation AND tgdeferrable) AS deferrable
FROM (
    SELECT relation, array_agg(mode) AS modes,
           COALESCE(pg_partition_root(relation)::oid, relation) AS root -- since 12
           relation AS root -- before 12
    FROM pg_lock_status()
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
      AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock')
    GROUP BY relation
) l
LEFT JOIN pg_class c ON c.oid = l.relation
WHERE c.relkind IS NULL OR c.relkind NOT IN ('i', 'I', 't')
