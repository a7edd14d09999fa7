-- $1: tables' oids. The parse trees of views and BEGIN ATOMIC functions that use one of them and another relation.
-- pg_get_viewdef would wait for a lock on every table of a view; the stored tree takes none.
-- Those that use most of the tables come first, and then the shortest, up to 1.2 MB in all.
WITH users AS (
    SELECT classid, objid, count(DISTINCT refobjid) AS named
    FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]) AND deptype = 'n'
      AND classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass)
    GROUP BY 1, 2
    ORDER BY 3 DESC, 2
    LIMIT 1000
), chosen AS (
    SELECT u.*, d.*
    FROM users u
    CROSS JOIN LATERAL (
        SELECT CASE relkind WHEN 'm' THEN 'materialized view' ELSE 'view' END AS kind, relnamespace AS namespace,
               relname AS name, ev_class AS own, ev_action AS tree
        FROM pg_rewrite w JOIN pg_class c ON c.oid = ev_class
        WHERE u.classid = 'pg_rewrite'::regclass AND w.oid = u.objid AND ev_type = '1' AND relpersistence <> 't'
          AND ev_class <> ALL ($1::oid[])
        UNION ALL SELECT 'function', pronamespace, proname, 0, prosqlbody FROM pg_proc -- since 14
        WHERE u.classid = 'pg_proc'::regclass AND oid = u.objid AND prosqlbody IS NOT NULL -- since 14
        OFFSET 0
    ) d
    WHERE (SELECT count(DISTINCT refobjid) FILTER (WHERE refclassid = 'pg_class'::regclass AND refobjid <> d.own)
           FROM pg_depend WHERE classid = u.classid AND objid = u.objid) > 1
    ORDER BY named DESC, pg_column_size(tree), objid
    LIMIT 60
), measured AS (
    SELECT *, sum(octet_length(tree::text)) OVER (ORDER BY named DESC, pg_column_size(tree), objid) AS bytes
    FROM chosen
    WHERE octet_length(tree::text) <= 400000
)
SELECT kind, (SELECT nspname FROM pg_namespace WHERE oid = namespace) AS schema, name, tree::text AS body, true AS is_tree,
       ARRAY(SELECT (SELECT json_build_array(attrelid::int8, attnum, json_build_array(attname,
                         (SELECT COALESCE(NULLIF(typbasetype, 0), oid)::int8 FROM pg_type WHERE oid = atttypid), NOT attnotnull))
                     FROM pg_attribute WHERE attrelid = refobjid AND attnum = refobjsubid)
             FROM pg_depend
             WHERE classid = m.classid AND objid = m.objid AND refobjsubid > 0) AS columns
FROM measured m
WHERE bytes <= 1200000
ORDER BY bytes
