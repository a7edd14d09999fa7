-- $1: relations. $2: functions. $3: types. {end}: the columns of pg_depend for the end that is one of them or their parts.
-- Both ends are named as a description names them. A sequence's tie to its column is left out, since the description has it.
WITH relations AS (
    SELECT unnest($1::oid[]) AS oid
    UNION SELECT typrelid FROM pg_type WHERE oid = ANY ($3::oid[]) AND typrelid <> 0
    UNION SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]) AND refobjsubid > 0 AND classid = 'pg_class'::regclass
      AND deptype IN ('a', 'i') AND (SELECT relkind FROM pg_class WHERE oid = objid) = 'S'
), types AS (
    SELECT unnest($3::oid[]) AS oid
    UNION SELECT reltype FROM pg_class WHERE oid = ANY ($1::oid[])
    UNION SELECT rngmultitypid FROM pg_range WHERE rngtypid = ANY ($3::oid[]) -- since 14
), selected (catalog, id) AS (
    SELECT 'pg_class'::regclass::oid, oid FROM relations
    UNION ALL SELECT 'pg_proc'::regclass::oid, unnest($2::oid[])
    UNION ALL SELECT tableoid, unnest(ARRAY[oid, typarray]) FROM pg_type WHERE oid = ANY (ARRAY(SELECT oid FROM types))
    UNION ALL SELECT 'pg_class'::regclass::oid, indexrelid FROM pg_index WHERE indrelid = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE contypid = ANY ($3::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_trigger WHERE tgrelid = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_rewrite WHERE ev_class = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_policy WHERE polrelid = ANY ($1::oid[])
    UNION ALL SELECT tableoid, oid FROM pg_statistic_ext WHERE stxrelid = ANY ($1::oid[]) -- since 10
), edges AS (
    -- OFFSET 0 keeps each a lookup by index, whatever the planner guesses.
    SELECT d.* FROM selected, LATERAL (SELECT * FROM pg_depend WHERE ({end}) = (catalog, id) OFFSET 0) d
    WHERE objid >= 16384 AND refobjid >= 16384 AND refclassid <> 'pg_namespace'::regclass
      AND (deptype IN ('n', 'a', 'P') OR deptype = 'i' AND classid = 'pg_class'::regclass AND objsubid > 0)
      AND CASE WHEN classid = 'pg_class'::regclass THEN (SELECT relkind FROM pg_class WHERE oid = objid) <> 'S'
               WHEN classid = ANY ('{pg_attrdef,pg_rewrite,pg_trigger}'::regclass[]) THEN true
               ELSE (SELECT count(*) = 0 FROM pg_depend WHERE classid = d.classid AND objid = d.objid AND deptype IN ('i', 'e')) END
    ORDER BY objid, objsubid, refobjid, refobjsubid
)
SELECT (SELECT json_build_object('class', p.class, 'oid', p.oid::int8, 'kind', p.kind, 'name', p.name) FROM ({place}) p) AS dependent,
       needed, deptype AS kind,
       CASE WHEN classid <> ALL ('{pg_attrdef,pg_constraint}'::regclass[])
            THEN (SELECT type || ' ' || identity FROM pg_identify_object(classid, objid, objsubid)) END AS dependent_name
FROM edges o, LATERAL (
    SELECT json_build_object('class', p.class, 'oid', p.oid::int8, 'kind', p.kind, 'name', p.name) AS needed
    FROM (SELECT o.refclassid AS classid, o.refobjid AS objid, o.refobjsubid AS objsubid) o, LATERAL ({place}) p OFFSET 0) n
