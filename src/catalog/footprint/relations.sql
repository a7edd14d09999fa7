-- The relations that this transaction has locked in order to change them. No other can have changed, so the catalog
-- is not walked. One that has no kind is gone: dropped, or a rewrite's scratch copy.
SELECT l.relation::int8 AS oid, l.modes, c.relkind AS kind, c.relname AS bare_name, c.relfilenode::int8 AS file,
    CASE WHEN c.relkind = 'r' AND l.modes && '{RowExclusiveLock,AccessExclusiveLock}'
        THEN pg_relation_size(l.relation) END AS bytes,
    -- Citus keeps a table's rows on other servers, and marks it with an internal trigger on TRUNCATE.
    c.relkind IS DISTINCT FROM 'f' AND current_setting('track_counts')::bool AND t.is_distributed IS NOT TRUE AS is_counted,
    -- Each row of TimescaleDB's compressed storage stands for up to a thousand.
    CASE WHEN c.relname LIKE '%compress%'
        THEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = '_ts_meta_count') ELSE false END AS is_compressed,
    COALESCE(c.relpersistence = 't', false) AS temporary, l.relation::regclass::text AS name,
    l.root::int8, l.root::regclass::text AS root_name,
    CASE WHEN l.root = l.relation
        THEN (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = l.relation AND inhseqno = 1) END AS inherits_from,
    pg_stat_get_xact_tuples_inserted(l.relation) AS inserted, pg_stat_get_xact_tuples_updated(l.relation) AS updated,
    pg_stat_get_xact_tuples_deleted(l.relation) AS deleted,
    COALESCE(c.reltoastrelid::int8, 0) AS toast,
    COALESCE(pg_stat_get_xact_tuples_inserted(c.reltoastrelid) + pg_stat_get_xact_tuples_deleted(c.reltoastrelid), 0) AS toast_changes,
    COALESCE(pg_has_role(c.relowner, 'USAGE'), false) AS owned,
    COALESCE(has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
        AND NOT row_security_active(c.oid) -- since 9.5
        , false) AS is_open,
    COALESCE(c.relhasrules, false) AS has_rules, COALESCE(t.has_own, false) AS has_triggers,
    COALESCE(t.has_key_actions, false) AS has_key_actions,
    COALESCE(t.deferrable, '{}') AS deferrable,
    EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = l.relation AND deptype = 'e') AS is_extensions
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
LEFT JOIN LATERAL (
    -- Before version 15 a partition's copy of a trigger is internal, but its function is not built in.
    SELECT bool_or(NOT tgisinternal OR tgfoid >= 16384 AND tgtype & 32 = 0) AS has_own,
        bool_or(tgisinternal AND tgtype & 32 <> 0) AS is_distributed,
        bool_or(tgfoid::regproc::text ~ 'RI_FKey_(cascade|setnull|setdefault)_') AS has_key_actions,
        array_remove(array_agg(CASE WHEN tgdeferrable AND tgfoid < 16384 THEN ''
            WHEN tgdeferrable THEN (SELECT format('%I.%I', nspname, tgname) FROM pg_namespace n WHERE n.oid = c.relnamespace) END),
            NULL) AS deferrable
    FROM pg_trigger WHERE tgrelid = l.relation
) t ON true
WHERE c.relkind IS NULL OR c.relkind NOT IN ('i', 'I', 't')
