-- The foreign keys that carry a change to one table on to others. $1: whether it deletes. $2: the columns that it
-- assigns. `changed` lists the columns that an update sets, and is NULL for a delete. The keys are found through their
-- triggers, because pg_constraint has no index on the referenced table.
WITH RECURSIVE reached(oid, changed, parent, parent_changed, key) AS (
    SELECT target, CASE WHEN NOT $1::bool THEN ARRAY(
        SELECT attnum FROM pg_attribute WHERE attrelid = target AND attname = ANY ($2::name[]) ORDER BY 1) END,
        0::oid, NULL::int2[], 0::oid
    FROM unnest($relations) target
    UNION
    SELECT k.conrelid, CASE WHEN r.changed IS NOT NULL OR k.confdeltype <> 'c' THEN k.conkey END, r.oid, r.changed, k.oid
    FROM reached r,
        LATERAL (
            SELECT oid, conrelid, conkey, confdeltype FROM pg_constraint
            WHERE confrelid = r.oid AND oid = ANY (ARRAY(
                    SELECT tgconstraint FROM pg_trigger WHERE tgrelid = r.oid
                    -- On these versions only a partitioned table's partitions have the triggers.
                    UNION ALL SELECT oid FROM pg_constraint WHERE confrelid = r.oid AND conparentid = 0 -- since 12 -- before 15
                        AND (SELECT relkind FROM pg_class WHERE oid = r.oid) = 'p' -- since 12 -- before 15
                ))
                AND CASE WHEN r.changed IS NULL THEN confdeltype WHEN r.changed && confkey THEN confupdtype END IN ('c', 'n', 'd')
            OFFSET 0
        ) k
)
SELECT r.oid::int8 AS child, r.changed AS child_changed, r.parent::int8, r.parent_changed,
    CASE WHEN c.relkind = 'p' THEN '' ELSE 'ONLY ' END || c.oid::regclass::text AS own_rows,
    COALESCE(pg_partition_root(c.oid)::oid, c.oid)::int8 AS root, -- since 12
    COALESCE(pg_partition_root(c.oid), c.oid::regclass)::text AS root_name, -- since 12
    c.oid::int8 AS root, c.oid::regclass::text AS root_name, -- before 12
    ARRAY(SELECT ARRAY[
            (SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[at]),
            (SELECT oprnamespace::regnamespace::text FROM pg_operator WHERE oid = conpfeqop[at]),
            (SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[at])]
        FROM pg_constraint k, generate_subscripts(conkey, 1) at WHERE k.oid = r.key) AS columns
FROM reached r, LATERAL (SELECT oid, relkind, relnamespace FROM pg_class WHERE oid = r.oid OFFSET 0) c
WHERE has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AND NOT row_security_active(c.oid)
ORDER BY r.parent <> 0, r.oid
