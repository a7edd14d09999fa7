-- The users' objects that have one of the names $1, in any schema. An index or a statistics object stands for its table.
SELECT class, oid::int8, name, (SELECT nspname FROM pg_namespace n WHERE n.oid = namespace) AS schema, is_table, has_family
FROM (
    SELECT 'relation' AS class, COALESCE((SELECT indrelid FROM pg_index WHERE indexrelid = c.oid), oid) AS oid, relname AS name,
           relnamespace AS namespace, relkind IN ('r', 'p') AS is_table,
           relhassubclass OR relkind = 'S' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid) AS has_family
    FROM pg_class c WHERE relname = ANY ($1::name[]) AND relkind <> 'c' AND relpersistence <> 't'
    UNION ALL SELECT 'relation', stxrelid, stxname, stxnamespace, false, false FROM pg_statistic_ext WHERE stxname = ANY ($1::name[]) -- since 10
    UNION ALL SELECT 'function', oid, proname, pronamespace, false, false FROM pg_proc WHERE proname = ANY ($1::name[])
    UNION ALL SELECT 'type', oid, typname, typnamespace, false, false FROM pg_type t WHERE typname = ANY ($1::name[])
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'i' OFFSET 0)
) named
WHERE oid >= 16384
