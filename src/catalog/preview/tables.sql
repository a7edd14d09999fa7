-- A statement's target tables, and those that foreign keys carry its changes to.
-- $1: whether it may delete. $2: the columns that it may assign, with * for any.
-- `changed` lists the columns that an update sets, and is NULL for a delete. The keys are found through their
-- triggers, because pg_constraint has no index on the referenced table.
WITH RECURSIVE reached(oid, changed, parent, parent_changed, key) AS (
    SELECT oid, NULL::int2[], 0::oid, NULL::int2[], 0::oid FROM unnest($relations) oid WHERE $1::bool
    UNION
    SELECT target, ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = target AND attnum > 0
                         AND $2::name[] && ARRAY[attname, '*']::name[] ORDER BY 1), 0, NULL, 0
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
SELECT c.oid::int8, c.oid::regclass::text AS name, c.relkind AS kind, c.relpersistence = 't' AS temporary,
       (SELECT min(at) FROM unnest($relations) WITH ORDINALITY named(oid, at) WHERE named.oid = c.oid) AS position,
       COALESCE(pg_partition_root(c.oid)::oid, c.oid)::int8 AS root, -- since 12
       COALESCE(pg_partition_root(c.oid), c.oid::regclass)::text AS root_name, -- since 12
       c.oid::int8 AS root, c.oid::regclass::text AS root_name, -- before 12
       has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS can_select,
       has_table_privilege(c.oid, 'INSERT') AS can_insert, has_any_column_privilege(c.oid, 'UPDATE') AS can_update,
       has_table_privilege(c.oid, 'DELETE') AS can_delete, row_security_active(c.oid) AS row_security,
       c.relhasrules AND EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1') AS has_rules,
       EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND NOT convalidated) AS has_unvalidated,
       (SELECT bool_or((SELECT prosrc FROM pg_proc p WHERE p.oid = tgfoid) ~* 'setval')
        FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS triggers_set_sequence,
       CASE WHEN c.relkind = 'r' AND NOT c.relhassubclass THEN pg_relation_size(c.oid)
            WHEN c.relkind = 'p' AND '*' = ANY ($2::name[]) THEN (
                -- pg_partition_tree would keep a lock on every partition.
                WITH RECURSIVE family(oid) AS (
                    SELECT c.oid UNION ALL SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid)) FROM family
                ) SELECT sum(pg_relation_size(oid))::int8 FROM family)
       END AS bytes,
       ARRAY(SELECT row_to_json(a) FROM (
           SELECT attname AS name, atttypid::int8 AS type_oid, atttypmod AS modifier,
                  attidentity = 'a' AS always_identity, -- since 10
                  attgenerated <> '' AS generated, -- since 12
                  atttypid >= 16384 AND (SELECT typcategory IN ('C', 'A') FROM pg_type WHERE oid = atttypid) AS may_have_fields,
                  (SELECT COALESCE(NULLIF(typbasetype, 0), oid)::int8 FROM pg_type WHERE oid = atttypid) AS base_oid
           FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
       ) a) AS columns,
       ARRAY(SELECT row_to_json(k) FROM (
           SELECT attname AS name, (SELECT opcnamespace::regnamespace FROM pg_opclass WHERE oid = i.indclass[at]) AS schema,
                  (SELECT format_type(typbasetype, -1) FROM pg_type WHERE oid = atttypid AND typtype = 'd') AS base_type
           FROM (
               SELECT indkey, indclass FROM pg_index
               WHERE indrelid = c.oid AND indisunique AND indisvalid AND NOT indisexclusion AND indpred IS NULL
                 AND indexprs IS NULL AND (indisprimary OR NOT EXISTS (
                     SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND NOT attnotnull))
               ORDER BY indisprimary DESC, indexrelid LIMIT 1
           ) i, generate_subscripts(i.indclass, 1) at, pg_attribute
           WHERE attrelid = c.oid AND attnum = i.indkey[at] ORDER BY at
       ) k) AS key,
       ARRAY(SELECT row_to_json(e) FROM (
           SELECT r.parent_changed, r.oid::int8 AS child, r.changed AS child_changed,
                  ARRAY(SELECT ARRAY[
                            (SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[at]),
                            (SELECT oprnamespace::regnamespace::text FROM pg_operator WHERE oid = conpfeqop[at]),
                            (SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[at])]
                        FROM pg_constraint k, generate_subscripts(conkey, 1) at WHERE k.oid = r.key) AS columns,
                  EXISTS (SELECT FROM reached s WHERE s.oid = c.oid AND s.parent = 0
                          AND s.changed IS NOT DISTINCT FROM r.parent_changed) AS from_statement
           FROM reached r WHERE r.parent = c.oid
       ) e) AS cascades
FROM pg_class c
WHERE c.oid = ANY (ARRAY(SELECT oid FROM reached))
