-- The SQL behind the names in $1: the bodies of functions and the definitions of views. Also the triggers of the tables in $2.
SELECT CASE WHEN prosrc = '' THEN pg_get_functiondef(oid) ELSE prosrc END AS sql, true AS is_code
FROM pg_proc
WHERE oid >= 16384 AND oid = ANY (
    ARRAY(SELECT oid FROM pg_proc WHERE proname = ANY ($1::name[]))
    || ARRAY(SELECT tgfoid FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM pg_class WHERE relname = ANY ($2::name[]))))
UNION ALL
SELECT pg_get_viewdef(oid), false FROM pg_class WHERE relname = ANY ($1::name[]) AND relkind IN ('v', 'm')
