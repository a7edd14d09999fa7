-- $1: an index's name, or '' for all. Each expression of an index, with each table column that the index uses.
SELECT ARRAY[n.nspname::text, i.relname::text, e.attname::text, i.oid::text, e.attnum::text] AS keys,
       t.relname AS "table", a.attname AS "column"
FROM pg_index x
JOIN pg_class i ON i.oid = x.indexrelid
JOIN pg_namespace n ON n.oid = i.relnamespace
JOIN pg_class t ON t.oid = x.indrelid
JOIN pg_attribute e ON e.attrelid = i.oid AND x.indkey[e.attnum - 1] = 0
JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = i.oid AND d.refclassid = d.classid AND d.refobjid = t.oid
JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid
WHERE x.indexprs IS NOT NULL AND $1::text IN ('', i.relname::text)
