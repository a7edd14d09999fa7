-- $1: names. The objects that have one of them; columns only of the tables that have one too.
WITH wanted AS (SELECT DISTINCT wanted, wanted::name AS name FROM unnest($1::text[]) wanted),
relations AS (SELECT wanted, c.oid, relname, relkind, relnamespace FROM wanted JOIN pg_class c ON relname = name),
found(rank, kind, catalog, oid, namespace, wanted, name, relation, number) AS (
    SELECT 1, CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
                           WHEN 'S' THEN 'sequence' WHEN 'i' THEN 'index' WHEN 'I' THEN 'index' ELSE 'table' END,
           'pg_class'::regclass, oid, relnamespace, wanted, relname, (SELECT indrelid FROM pg_index WHERE indexrelid = oid), 0
    FROM relations WHERE relkind NOT IN ('c', 't')
    UNION ALL
    SELECT 2, CASE typtype WHEN 'd' THEN 'domain' ELSE 'type' END, t.tableoid, t.oid, typnamespace, wanted, typname, NULL, 0
    FROM wanted JOIN pg_type t ON typname = name
    WHERE typtype IN ('b', 'd', 'e', 'r') AND (typtype <> 'b' OR typarray <> 0)
       OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'
    UNION ALL
    SELECT 3, CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END, -- since 11
    SELECT 3, 'function', -- before 11
           p.tableoid, p.oid, pronamespace, wanted, proname, NULL, 0
    FROM wanted JOIN pg_proc p ON proname = name
    UNION ALL
    SELECT 4, 'column', 'pg_class'::regclass, oid, relnamespace, w.wanted, attname, oid, attnum
    FROM relations, wanted w, pg_attribute
    WHERE attrelid = oid AND attname = w.name AND attnum > 0 AND relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION ALL
    SELECT 5, 'trigger', t.tableoid, t.oid, (SELECT relnamespace FROM pg_class WHERE oid = tgrelid), wanted, tgname, tgrelid, 0
    FROM wanted JOIN pg_trigger t ON tgname = name
    WHERE NOT tgisinternal OR tgconstraint = 0
)
SELECT kind, catalog::oid::int8, oid::int8, (SELECT nspname FROM pg_namespace WHERE oid = namespace) AS schema, wanted, name,
       relation::int8, (SELECT relname FROM pg_class WHERE oid = relation) AS "table", number,
       CASE WHEN rank = 3 THEN
           (SELECT ARRAY[oidvectortypes(proargtypes), pg_get_function_identity_arguments(oid), pg_get_function_arguments(oid)]
            FROM pg_proc WHERE oid = found.oid)
       ELSE '{}' END AS signatures,
       (SELECT (SELECT extname FROM pg_extension WHERE oid = refobjid) FROM pg_depend
        WHERE classid = catalog AND objid = found.oid AND deptype = 'e' LIMIT 1) AS extension
FROM found
ORDER BY rank, found.oid
