-- What each user's object needs, with both ends named as a description names them. Oids from 16384 are users'.
-- An array stands for its element, a row type for its table, and a view's rule and columns for the view.
-- A sequence's tie to its column is left out, since the description has it.
-- RECURSIVE only lets a query name a later one.
WITH RECURSIVE types AS (
    SELECT t.oid, COALESCE(
        (SELECT rngtypid FROM pg_range WHERE rngmultitypid IN (t.oid, t.typelem)), -- since 14
        (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid), t.oid) AS element
    FROM pg_type t WHERE t.oid >= 16384
), places (catalog, id, number, class, oid, kind, name) AS (
    SELECT tableoid, oid, 0, CASE relkind WHEN 'c' THEN 'type' ELSE 'relation' END,
           CASE relkind WHEN 'c' THEN reltype ELSE oid END, '', ''::name
    FROM pg_class WHERE oid >= 16384 AND relkind NOT IN ('i', 'I')
    UNION ALL SELECT c.tableoid, c.oid, attnum, CASE relkind WHEN 'c' THEN 'type' ELSE 'relation' END,
           CASE relkind WHEN 'c' THEN reltype ELSE c.oid END, CASE WHEN relkind IN ('c', 'v', 'm') THEN '' ELSE 'column' END,
           CASE WHEN relkind IN ('c', 'v', 'm') THEN '' ELSE attname END
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid >= 16384 AND attnum > 0 AND relkind NOT IN ('i', 'I')
    UNION ALL SELECT c.tableoid, c.oid, 0, 'relation', indrelid, CASE WHEN EXISTS (
           SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'i') THEN 'constraint' ELSE 'index' END, relname
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE c.oid >= 16384
    UNION ALL SELECT e.tableoid, t.oid, 0, CASE WHEN relkind <> 'c' THEN 'relation' ELSE 'type' END,
           CASE WHEN relkind <> 'c' THEN c.oid ELSE e.oid END, '', ''
    FROM types t JOIN pg_type e ON e.oid = element LEFT JOIN pg_class c ON c.oid = typrelid
    UNION ALL SELECT tableoid, oid, 0, 'function', oid, '', '' FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT d.tableoid, d.oid, 0, 'relation', adrelid, CASE attgenerated WHEN '' THEN 'default' ELSE 'column' END, attname
    FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    UNION ALL SELECT tableoid, oid, 0, CASE conrelid WHEN 0 THEN 'type' ELSE 'relation' END, greatest(conrelid, contypid),
           CASE contype WHEN 't' THEN 'trigger' ELSE 'constraint' END, conname FROM pg_constraint
    UNION ALL SELECT tableoid, oid, 0, 'relation', tgrelid, 'trigger', tgname FROM pg_trigger
    UNION ALL SELECT tableoid, oid, 0, 'relation', ev_class, CASE rulename WHEN '_RETURN' THEN '' ELSE 'rule' END,
           CASE rulename WHEN '_RETURN' THEN '' ELSE rulename END FROM pg_rewrite WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, 0, 'relation', polrelid, 'policy', polname FROM pg_policy
    UNION ALL SELECT tableoid, oid, 0, 'relation', stxrelid, 'statistics', stxname FROM pg_statistic_ext
), ends AS (
    -- Grouping pairs the ends with their places in one pass, however badly the planner would guess at a join.
    SELECT array_agg(edge) FILTER (WHERE edge IS NOT NULL) AS edges, min(place) AS place
    FROM (SELECT catalog, id, number, NULL::int8 AS edge,
                 json_build_object('class', class, 'oid', oid::int8, 'kind', kind, 'name', name)::text AS place FROM places
          UNION ALL SELECT classid, objid, objsubid, edge, NULL FROM edges
          UNION ALL SELECT refclassid, refobjid, refobjsubid, -edge, NULL FROM edges) rows
    GROUP BY catalog, id, number
), edges AS (
    SELECT row_number() OVER () AS edge, * FROM pg_depend d
    WHERE objid >= 16384 AND refobjid >= 16384 AND refclassid <> 'pg_namespace'::regclass
      AND (deptype IN ('n', 'a', 'P') OR deptype = 'i' AND classid = 'pg_class'::regclass AND objsubid > 0)
      AND NOT (classid = 'pg_class'::regclass AND (SELECT relkind FROM pg_class WHERE oid = objid) = 'S')
      AND (classid = ANY ('{pg_class,pg_attrdef,pg_rewrite,pg_trigger}'::regclass[]) OR NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = d.classid AND objid = d.objid AND deptype IN ('i', 'e')))
)
SELECT min(place) FILTER (WHERE edge > 0)::json AS dependent, min(place) FILTER (WHERE edge < 0)::json AS needed,
       min(deptype) AS kind, min(name) AS dependent_name
FROM (SELECT unnest(edges) AS edge, place, NULL AS deptype, NULL AS name FROM ends
      UNION ALL SELECT edge, NULL, deptype::text, CASE WHEN classid <> ALL ('{pg_attrdef,pg_constraint}'::regclass[])
          THEN (SELECT type || ' ' || identity FROM pg_identify_object(classid, objid, objsubid)) END FROM edges) rows
GROUP BY abs(edge)
HAVING count(place) FILTER (WHERE edge < 0) > 0
ORDER BY abs(edge)
