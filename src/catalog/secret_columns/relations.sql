-- $1: the relations' names, in any schema. With none, all that are not the system's, and the indexes on expressions.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       ARRAY(WITH RECURSIVE up(oid) AS (
                 SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
                 UNION SELECT inhparent FROM pg_inherits, up WHERE inhrelid = up.oid)
             SELECT (SELECT json_build_array(relnamespace::regnamespace, relname) FROM pg_class WHERE oid = up.oid)
             FROM up) AS ancestors,
       CASE WHEN c.relkind IN ('v', 'm', 'i') THEN ARRAY(
           WITH RECURSIVE used(oid, number) AS (
               SELECT c.oid, 0
               UNION
               SELECT d.refobjid, d.refobjsubid FROM used, LATERAL (
                   SELECT refobjid, refobjsubid FROM pg_depend
                   WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass
                     AND objid = (SELECT oid FROM pg_rewrite WHERE ev_class = used.oid AND ev_type = '1')
                   UNION ALL
                   SELECT refobjid, refobjsubid FROM pg_depend
                   WHERE refclassid = 'pg_class'::regclass AND classid = refclassid AND objid = used.oid
                     AND c.relkind = 'i' AND used.oid = c.oid
               ) d)
           SELECT json_build_array(t.relnamespace::regnamespace, t.relname, attname)
           FROM used, LATERAL (SELECT relnamespace, relname, relkind FROM pg_class WHERE oid = used.oid OFFSET 0) t,
                LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = used.oid AND attnum = number OFFSET 0) a
           WHERE t.relkind NOT IN ('v', 'm')
       ) ELSE '{}' END AS sources,
       ARRAY(SELECT row_to_json(a) FROM (
           SELECT attname AS name, attnum AS number,
                  has_column_privilege(c.oid, attnum, 'SELECT') IS TRUE AS can_select,
                  (SELECT bool_or(typcategory = 'S' OR oid IN (17, 114, 2950, 3802)) FROM pg_type
                   WHERE oid = ANY ((SELECT ARRAY[oid, typelem, typbasetype] FROM pg_type WHERE oid = atttypid)::oid[])
                  ) AS is_text_like
           FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
       ) a) AS columns
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE (c.relname = ANY ($1::name[]) OR cardinality($1::name[]) = 0 AND n.nspname !~ '^(pg_|information_schema$)')
  AND (c.relkind IN ('r', 'p', 'v', 'm', 'f')
       OR c.relkind = 'i' AND (SELECT indexprs IS NOT NULL FROM pg_index WHERE indexrelid = c.oid))
ORDER BY 2, 3
