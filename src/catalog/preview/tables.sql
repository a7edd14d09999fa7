-- What it takes to read and to change the rows of these tables.
SELECT c.oid::int8, c.oid::regclass::text AS name, c.relkind AS kind, c.relpersistence = 't' AS temporary,
    (SELECT min(at) FROM unnest($relations) WITH ORDINALITY named(oid, at) WHERE named.oid = c.oid) AS position,
    COALESCE(pg_partition_root(c.oid)::oid, c.oid)::int8 AS root, -- since 12
    COALESCE(pg_partition_root(c.oid), c.oid::regclass)::text AS root_name, -- since 12
    c.oid::int8 AS root, c.oid::regclass::text AS root_name, -- before 12
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS can_select,
    has_table_privilege(c.oid, 'INSERT') AND allowed.commands && '{*,a}' AS can_insert,
    has_table_privilege(c.oid, 'DELETE') AND allowed.commands && '{*,d}' AS can_delete,
    row_security_active(c.oid) AS row_security,
    c.relhasrules AND EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1') AS has_rules,
    (SELECT bool_or((SELECT prosrc FROM pg_proc p WHERE p.oid = tgfoid) ~* 'setval')
        FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS triggers_set_sequence,
    CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END AS view_query,
    -- The true size of a partition would wait for its lock, which the write itself may not need.
    CASE WHEN c.relhassubclass THEN (
        WITH RECURSIVE family(oid) AS (
            SELECT c.oid UNION ALL SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid)) FROM family
        ) SELECT sum((SELECT GREATEST(relpages::int8 * 8192, pg_stat_get_live_tuples(m.oid) * 100)
                      FROM pg_class m WHERE m.oid = family.oid))::int8 FROM family)
        WHEN c.relkind = 'r' THEN pg_relation_size(c.oid)
    END AS bytes,
    c.relhassubclass AS has_children,
    ARRAY(SELECT row_to_json(a) FROM (
        SELECT attname AS name, format_type(atttypid, atttypmod) AS type_name,
            COALESCE(NULLIF(typbasetype, 0), t.oid)::int8 AS base_oid,
            CASE WHEN typtype = 'd' THEN format_type(typbasetype, -1) END AS base_type,
            attidentity = 'a' AS always_identity, -- since 10
            attgenerated <> '' AS generated, -- since 12
            atttypid >= 16384 AND typcategory IN ('C', 'A') AS may_have_fields,
            attstorage IN ('x', 'e') AND COALESCE(c.reloptions::text NOT LIKE '%toast_tuple_target%', true) AS is_toasted,
            has_column_privilege(c.oid, attnum, 'UPDATE') AND allowed.commands && '{*,w}' AS can_update
        FROM pg_attribute, LATERAL (SELECT oid, typbasetype, typtype, typcategory FROM pg_type WHERE oid = atttypid OFFSET 0) t
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    ) a) AS columns,
    ARRAY(SELECT row_to_json(i) FROM (
        SELECT indisunique AND indimmediate AS is_unique,
            indisunique AND (indisprimary OR NOT EXISTS (
                SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND NOT attnotnull)) AS is_key,
            ARRAY(SELECT json_build_object(
                    'name', (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = indkey[at]),
                    'schema', (SELECT opcnamespace::regnamespace FROM pg_opclass WHERE oid = indclass[at]))
                FROM generate_subscripts(indclass, 1) at ORDER BY at) AS columns
        FROM pg_index
        -- 403 is the access method btree.
        WHERE indrelid = c.oid AND indisvalid AND NOT indisexclusion AND indpred IS NULL AND indexprs IS NULL
            AND (SELECT relam FROM pg_class WHERE oid = indexrelid) = 403
        ORDER BY indisprimary DESC, indisunique DESC, indexrelid
    ) i) AS indexes,
    ARRAY(SELECT CASE contype
            WHEN 'c' THEN format('(%s) IS NOT FALSE', pg_get_expr(conbin, conrelid))
            WHEN 'n' THEN (SELECT format('t.%I IS NOT NULL', attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[1])
            ELSE (SELECT format('(%s OR EXISTS (SELECT FROM %s p WHERE %s))', string_agg(format('t.%I IS NULL', own), ' OR '),
                        confrelid::regclass, string_agg(format('p.%I = t.%I', theirs, own), ' AND '))
                FROM (SELECT (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[at]),
                        (SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[at])
                    FROM generate_subscripts(conkey, 1) at) pair(own, theirs))
            END
        FROM pg_constraint WHERE conrelid = c.oid AND NOT convalidated
            AND conenforced -- since 18
    ) AS unvalidated
FROM pg_class c,
    -- Under row security, a command for which the role has no policy changes nothing.
    LATERAL (SELECT CASE WHEN NOT row_security_active(c.oid) THEN '{*}' ELSE ARRAY(
        SELECT polcmd::text FROM pg_policy WHERE polrelid = c.oid
            AND polpermissive -- since 10
            AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
    ) END OFFSET 0) allowed(commands)
WHERE c.oid = ANY ($relations)
