-- The tables that PUBLIC or an API role can read through one of the views $1, and could not read as freely itself.
WITH RECURSIVE {audience}, reached(view, relation) AS (
    SELECT oid, oid FROM pg_class WHERE oid = ANY ($1::oid[])
        AND COALESCE(reloptions::text, '') !~* 'security_invoker=(t|on|y|1)'
    UNION
    SELECT view, unnest(ARRAY(
        SELECT refobjid FROM pg_rewrite w JOIN pg_depend ON classid = w.tableoid AND objid = w.oid
        WHERE ev_class = relation AND ev_type = '1' AND refclassid = 'pg_class'::regclass))
    FROM reached
)
SELECT v.oid::int8 AS view_oid, t.oid::int8 AS table_oid, t.oid::regclass::text AS "table", v.relname AS view, min(role::text) AS role
FROM reached, audience, LATERAL (SELECT oid, relname, relnamespace FROM pg_class WHERE oid = view OFFSET 0) v,
     LATERAL (SELECT oid, relkind, relrowsecurity FROM pg_class WHERE oid = relation OFFSET 0) t
WHERE t.relkind IN ('r', 'p', 'f') AND has_any_column_privilege(role, v.oid, 'SELECT')
  AND has_schema_privilege(role, v.relnamespace, 'USAGE')
  AND (t.relrowsecurity OR NOT has_table_privilege(role, t.oid, 'SELECT'))
GROUP BY 1, 2, 3, 4
