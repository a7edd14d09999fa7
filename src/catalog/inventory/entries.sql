-- The catalog's rows about each object that this transaction may have changed. Like relations.sql, it also runs as a cursor.
-- Locks name most such objects. For the rest, a catalog is searched if its counters have moved. GRANT takes no lock
-- either, but the two largest catalogs are searched only if $1 says that the call may run one.
WITH held AS (
    SELECT COALESCE(relation, objid) AS oid, classid FROM pg_lock_status()
    WHERE pid = pg_backend_pid() AND locktype IN ('relation', 'object')
      AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock')
), locked AS (
    SELECT ARRAY(SELECT oid FROM held) AS oids
), searched AS (
    SELECT ARRAY(SELECT name FROM unnest('{pg_proc,pg_type,pg_namespace,pg_constraint,pg_class,pg_attribute}'::text[]) name
        WHERE CASE WHEN name IN ('pg_class', 'pg_attribute')
            THEN ($1::bool OR EXISTS (SELECT 1 FROM pg_event_trigger))
                 AND (pg_stat_get_xact_tuples_updated(name::regclass) > 0 OR NOT current_setting('track_counts')::bool)
            ELSE pg_stat_get_xact_tuples_inserted(name::regclass) + pg_stat_get_xact_tuples_updated(name::regclass) > 0
                 OR NOT current_setting('track_counts')::bool END) AS names
), found(oid, evidence) AS (
    SELECT oid, 'own_lock'::text FROM held
    UNION ALL SELECT reltype, 'own_lock' FROM pg_class WHERE oid = ANY ({locked}) AND relkind = 'c'
    UNION ALL SELECT indrelid, 'lock_on_part' FROM pg_index WHERE indexrelid = ANY ({locked})
    UNION ALL SELECT GREATEST(conrelid, contypid), 'lock_on_part' FROM pg_constraint WHERE oid = ANY ({locked})
    UNION ALL SELECT tgrelid, 'lock_on_part' FROM pg_trigger WHERE oid = ANY ({locked})
    UNION ALL SELECT ev_class, 'lock_on_part' FROM pg_rewrite WHERE oid = ANY ({locked})
    UNION ALL SELECT polrelid, 'lock_on_part' FROM pg_policy WHERE oid = ANY ({locked}) -- since 9.5
    UNION ALL SELECT stxrelid, 'lock_on_part' FROM pg_statistic_ext WHERE oid = ANY ({locked}) -- since 10
    UNION ALL SELECT oid, 'changed_row' FROM (
        SELECT oid, xmin, xmax FROM pg_proc WHERE (SELECT 'pg_proc' = ANY (names) FROM searched)
        UNION ALL SELECT oid, xmin, xmax FROM pg_type WHERE (SELECT 'pg_type' = ANY (names) FROM searched)
        UNION ALL SELECT oid, xmin, xmax FROM pg_namespace WHERE (SELECT 'pg_namespace' = ANY (names) FROM searched)
        UNION ALL SELECT contypid, xmin, xmax FROM pg_constraint
                  WHERE (SELECT 'pg_constraint' = ANY (names) FROM searched) AND contypid > 0
        UNION ALL SELECT oid, xmin, xmax FROM pg_class WHERE (SELECT 'pg_class' = ANY (names) FROM searched)
        UNION ALL SELECT attrelid, xmin, xmax FROM pg_attribute WHERE (SELECT 'pg_attribute' = ANY (names) FROM searched)
    ) e WHERE {is_ours}
), wholes AS (
    SELECT ARRAY(SELECT DISTINCT oid FROM found) AS oids
), entries(kind, catalog, oid, number, whole, name, namespace, follows, xmin, xmax, stamp) AS (
    -- A table's own row also changes for no difference that matters, as when it gets its first child.
    SELECT 'relation'::text, tableoid, oid, 0::int2, oid, relname, relnamespace, false, xmin, xmax, concat_ws(' ',
        relowner, relacl, reloptions, relpersistence, reltablespace, reloftype, relam,
        relreplident, -- since 9.4
        relrowsecurity, relforcerowsecurity, -- since 9.5
        (SELECT s.xmin FROM pg_sequence s WHERE seqrelid = c.oid), -- since 10
        ARRAY(SELECT d.xmin FROM pg_depend d WHERE classid = c.tableoid AND objid = c.oid ORDER BY refobjid, objsubid),
        (SELECT t.reloptions FROM pg_class t WHERE t.oid = c.reltoastrelid))
    FROM pg_class c WHERE oid = ANY ({wholes}) AND relkind NOT IN ('i', 'I', 't', 'c')
    UNION ALL SELECT 'column', 'pg_class'::regclass, attrelid, attnum, CASE relkind WHEN 'c' THEN reltype ELSE attrelid END,
        attname, 0, attinhcount > 0 OR reloftype <> 0, a.xmin, a.xmax,
        concat_ws(' ', a.xmin, (SELECT d.oid FROM pg_attrdef d WHERE adrelid = attrelid AND adnum = attnum))
    FROM pg_class c, LATERAL (SELECT *, xmin, xmax FROM pg_attribute WHERE attrelid = c.oid OFFSET 0) a
    WHERE c.oid = ANY ({wholes}) AND relkind NOT IN ('i', 'I', 't', 'S') AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT 'index', c.tableoid, indexrelid, 0::int2, indrelid, relname, relnamespace, false, c.xmin, c.xmax,
        concat_ws(' ', indisvalid, indisclustered, reloptions, reltablespace)
    FROM pg_index, LATERAL (SELECT *, tableoid, xmin, xmax FROM pg_class WHERE oid = indexrelid OFFSET 0) c
    WHERE indrelid = ANY ({wholes})
    UNION ALL SELECT 'constraint', tableoid, oid, 0::int2, GREATEST(conrelid, contypid), conname, 0,
        coninhcount > 0 OR contype IN ('p', 'u', 'x', 't'), xmin, xmax, xmin::text
    FROM pg_constraint WHERE (conrelid = ANY ({wholes}) OR contypid > 0 AND contypid = ANY ({wholes}))
        AND (contype <> 'f' OR conparentid = 0) -- since 11
    UNION ALL SELECT 'trigger', tableoid, oid, 0::int2, tgrelid, tgname, 0,
        tgparentid <> 0, -- since 13
        false, -- before 13
        xmin, xmax, xmin::text
    FROM pg_trigger WHERE tgrelid = ANY ({wholes}) AND NOT tgisinternal
    UNION ALL SELECT 'rule', tableoid, oid, 0::int2, ev_class, rulename, 0, false, xmin, xmax, xmin::text
    FROM pg_rewrite WHERE ev_class = ANY ({wholes})
    UNION ALL SELECT 'policy', tableoid, oid, 0::int2, polrelid, polname, 0, false, xmin, xmax, xmin::text -- since 9.5
    FROM pg_policy WHERE polrelid = ANY ({wholes}) -- since 9.5
    UNION ALL SELECT 'statistics', tableoid, oid, 0::int2, stxrelid, stxname, stxnamespace, false, xmin, xmax, xmin::text -- since 10
    FROM pg_statistic_ext WHERE stxrelid = ANY ({wholes}) -- since 10
    UNION ALL SELECT 'function', tableoid, oid, 0::int2, oid, proname, pronamespace, false, xmin, xmax, xmin::text
    FROM pg_proc WHERE oid = ANY ({wholes})
    UNION ALL SELECT 'type', tableoid, oid, 0::int2, oid, typname, typnamespace, false, xmin, xmax, xmin::text
    FROM pg_type WHERE oid = ANY ({wholes})
    UNION ALL SELECT 'label', tableoid, oid, 0::int2, enumtypid, enumlabel, 0, false, xmin, xmax, ''
    FROM pg_enum WHERE enumtypid = ANY ({wholes})
    UNION ALL SELECT 'schema', tableoid, oid, 0::int2, oid, nspname, oid, false, xmin, xmax, xmin::text
    FROM pg_namespace WHERE oid = ANY ({wholes})
    -- Of any other kind of object we learn only that it is locked.
    UNION ALL SELECT 'other', classid, oid, 0::int2, oid, '', 0, false, NULL, NULL, '' FROM held
    WHERE classid::regclass::text
        !~ '^pg_(class|attrdef|constraint|trigger|rewrite|policy|statistic_ext|proc|type|namespace|authid)$'
)
SELECT kind, oid::int8, number, whole::int8, name, namespace::int8 AS schema_oid, follows,
       COALESCE((SELECT nspname FROM pg_namespace n WHERE n.oid = namespace), '') AS schema,
       concat_ws(' ', stamp, (SELECT d.xmin FROM pg_description d
                              WHERE objoid = e.oid AND classoid = catalog AND objsubid = number)) AS stamp,
       CASE WHEN kind = 'function' THEN (SELECT oidvectortypes(proargtypes) FROM pg_proc p WHERE p.oid = e.oid) END AS arguments,
       CASE WHEN kind IN ('relation', 'function', 'type') THEN (SELECT max(deptype::text) FROM pg_depend
           WHERE classid = catalog AND objid = e.oid AND objsubid = 0 AND deptype IN ('e', 'i')) END AS tie,
       COALESCE({is_ours}, false) AS is_ours, NULL AS evidence
FROM entries e
UNION ALL SELECT 'found', oid::int8, 0::int2, oid::int8, '', 0, false, '', '', NULL, NULL, false, max(evidence) FROM found GROUP BY oid
