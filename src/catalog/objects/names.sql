-- $1: a table's oid, for its columns and triggers; or 0, for every object outside the system's schemas.
SELECT name, (SELECT nspname FROM pg_namespace WHERE oid = namespace) AS schema,
       (SELECT relname FROM pg_class WHERE oid = relation) AS "table"
FROM (
    SELECT relname, relnamespace, NULL::oid FROM pg_class WHERE $1::oid = 0 AND relkind <> 't'
    UNION ALL
    SELECT typname, typnamespace, NULL FROM pg_type WHERE $1::oid = 0 AND typtype IN ('d', 'e', 'r')
    UNION ALL
    SELECT DISTINCT proname, pronamespace, NULL::oid FROM pg_proc WHERE $1::oid = 0
    UNION ALL
    SELECT tgname, (SELECT relnamespace FROM pg_class WHERE oid = tgrelid), tgrelid FROM pg_trigger
    WHERE $1::oid IN (0, tgrelid) AND NOT tgisinternal
    UNION ALL
    SELECT attname, (SELECT relnamespace FROM pg_class WHERE oid = attrelid), attrelid FROM pg_attribute
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
) names(name, namespace, relation)
WHERE $1::oid <> 0 OR namespace <> ALL (ARRAY(SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_' OR nspname = 'information_schema'))
