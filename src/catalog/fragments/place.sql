-- The described object or part that `o.classid`, `o.objid` and `o.objsubid` stand for, if any. Oids from 16384 are users'.
-- An array stands for its element, a row type for its table, and a view's rule and columns for the view.
SELECT CASE c.relkind WHEN 'c' THEN 'type' ELSE 'relation' END AS class,
       CASE c.relkind WHEN 'c' THEN c.reltype ELSE c.oid END AS oid,
       CASE WHEN o.objsubid > 0 AND c.relkind IN ('r', 'p', 'f') THEN 'column' ELSE '' END AS kind,
       CASE WHEN o.objsubid > 0 AND c.relkind IN ('r', 'p', 'f')
            THEN (SELECT a.attname::text FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum = o.objsubid) ELSE '' END AS name
FROM pg_class c
WHERE o.classid = 'pg_class'::regclass AND o.objid >= 16384 AND c.oid = o.objid AND c.relkind NOT IN ('i', 'I', 't')
UNION ALL
SELECT 'relation', i.indrelid, CASE WHEN (SELECT count(*) > 0 FROM pg_depend d
           WHERE d.classid = o.classid AND d.objid = o.objid AND d.deptype = 'i') THEN 'constraint' ELSE 'index' END,
       (SELECT c.relname::text FROM pg_class c WHERE c.oid = o.objid)
FROM pg_index i
WHERE o.classid = 'pg_class'::regclass AND o.objid >= 16384 AND i.indexrelid = o.objid
  AND (SELECT c.relkind <> 't' FROM pg_class c WHERE c.oid = i.indrelid)
UNION ALL
SELECT CASE WHEN c.relkind <> 'c' THEN 'relation' ELSE 'type' END, CASE WHEN c.relkind <> 'c' THEN c.oid ELSE e.oid END, '', ''
FROM pg_type e LEFT JOIN pg_class c ON c.oid = e.typrelid
WHERE o.classid = 'pg_type'::regclass AND o.objid >= 16384 AND e.oid = (
    SELECT COALESCE(
        (SELECT r.rngtypid FROM pg_range r WHERE r.rngmultitypid IN (t.oid, t.typelem)), -- since 14
        (SELECT x.oid FROM pg_type x WHERE x.oid = t.typelem AND x.typarray = t.oid), t.oid)
    FROM pg_type t WHERE t.oid = o.objid)
UNION ALL
SELECT 'function', o.objid, '', '' WHERE o.classid = 'pg_proc'::regclass AND o.objid >= 16384
UNION ALL
SELECT 'relation', d.adrelid,
       CASE a.attgenerated WHEN '' THEN 'default' ELSE 'column' END, -- since 12
       'default', -- before 12
       a.attname::text
FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
WHERE o.classid = 'pg_attrdef'::regclass AND d.oid = o.objid
UNION ALL
SELECT CASE k.conrelid WHEN 0 THEN 'type' ELSE 'relation' END, greatest(k.conrelid, k.contypid),
       CASE k.contype WHEN 't' THEN 'trigger' ELSE 'constraint' END, k.conname::text
FROM pg_constraint k WHERE o.classid = 'pg_constraint'::regclass AND k.oid = o.objid
UNION ALL
SELECT 'relation', t.tgrelid, 'trigger', t.tgname::text FROM pg_trigger t WHERE o.classid = 'pg_trigger'::regclass AND t.oid = o.objid
UNION ALL
SELECT 'relation', w.ev_class, CASE w.rulename WHEN '_RETURN' THEN '' ELSE 'rule' END,
       CASE w.rulename WHEN '_RETURN' THEN '' ELSE w.rulename::text END
FROM pg_rewrite w WHERE o.classid = 'pg_rewrite'::regclass AND o.objid >= 16384 AND w.oid = o.objid
UNION ALL SELECT 'relation', y.polrelid, 'policy', y.polname::text FROM pg_policy y -- since 9.5
          WHERE o.classid = 'pg_policy'::regclass AND y.oid = o.objid -- since 9.5
UNION ALL SELECT 'relation', s.stxrelid, 'statistics', s.stxname::text FROM pg_statistic_ext s -- since 10
          WHERE o.classid = 'pg_statistic_ext'::regclass AND s.oid = o.objid -- since 10
