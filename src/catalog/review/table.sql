-- $1: an array of tables. $2: whether to measure their files, which waits if one is locked. Nothing else takes a lock.
SELECT c.oid::int8, nspname AS schema, relname AS name, relkind AS kind, relpersistence = 'u' AS is_unlogged,
    (SELECT COALESCE(sum(CASE WHEN $2::bool THEN pg_total_relation_size(m.oid)
        ELSE (m.relpages::int8 + COALESCE((SELECT relpages FROM pg_class WHERE oid = m.reltoastrelid), 0))
            * current_setting('block_size')::int8 END), 0)::int8 FROM pg_class m WHERE m.oid = ANY (family)) AS bytes,
    ARRAY(SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (descendants) AND relkind = 'r' ORDER BY oid) AS partitions,
    descendants::int8[],
    relhasindex AS has_index,
    (SELECT count(*) > 0 FROM pg_index WHERE indrelid = c.oid AND indisclustered) AS is_clustered,
    {managed_by} AS managed_by,
    (SELECT NULLIF(partdefid, 0)::int8 FROM pg_partitioned_table WHERE partrelid = c.oid) AS default_partition, -- since 11
    (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND relispartition) AS parent, -- since 10
    (SELECT spcname FROM pg_tablespace WHERE oid = COALESCE(NULLIF(c.reltablespace, 0),
        (SELECT dattablespace FROM pg_database WHERE datname = current_database()))) AS tablespace,
    (SELECT amname FROM pg_am WHERE oid = relam) AS access_method,
    relispopulated AND (SELECT count(*) > 0 FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid
        AND indpred IS NULL AND indexprs IS NULL) AS refreshes_concurrently,
    ARRAY(SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
        WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL) AS indexed_columns,
    ARRAY(SELECT json_build_object('oid', k.oid::int8, 'name', conname, 'is_valid', convalidated,
            'from', conrelid::int8, 'to', confrelid::int8,
            'from_columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)),
            'to_columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)))
        -- No index of pg_constraint leads to the keys that refer to a table.
        FROM pg_constraint k WHERE contype = 'f' AND k.oid = ANY (ARRAY(SELECT objid FROM pg_depend
            WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (family) AND classid = 'pg_constraint'::regclass))
            AND conparentid = 0 -- since 11
    ) AS foreign_keys
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
    LATERAL (SELECT CASE WHEN relhassubclass THEN ARRAY(WITH RECURSIVE below(oid) AS (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid
        UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = below.oid
    ) SELECT oid FROM below) ELSE '{}' END AS descendants OFFSET 0) d,
    LATERAL (SELECT c.oid || descendants AS family) f
WHERE c.oid = ANY ($1::oid[])
