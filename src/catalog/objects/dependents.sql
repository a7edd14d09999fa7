-- $1: a catalog. $2: oids in it. $3: a column's number, or 0. $4: how many to name.
-- A table's own parts are in its definition, so they count only for a column. OFFSET 0 keeps each step on an index.
WITH RECURSIVE family(oid) AS (
    SELECT unnest($2::oid[]) WHERE $3::int > 0
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
), types AS (
    SELECT oid, typarray FROM pg_type
    WHERE $3::int = 0 AND oid = ANY (CASE $1::oid WHEN 'pg_type'::regclass::oid THEN $2::oid[]
        WHEN 'pg_class'::regclass::oid THEN ARRAY(SELECT reltype FROM pg_class WHERE oid = ANY ($2::oid[])) END)
), targets(catalog, oid, number) AS (
    SELECT $1::oid, unnest($2::oid[]), 0 WHERE $3::int = 0
    UNION
    SELECT 'pg_type'::regclass, unnest(ARRAY[oid, typarray]), 0 FROM types
    UNION
    SELECT $1::oid, oid, (SELECT attnum FROM pg_attribute WHERE attrelid = oid AND attname =
                          (SELECT attname FROM pg_attribute WHERE attrelid = ($2::oid[])[1] AND attnum = $3::int))
    FROM family
), direct AS (
    SELECT DISTINCT classid, objid, objsubid
    FROM targets t,
         LATERAL (SELECT * FROM pg_depend WHERE refclassid = t.catalog AND refobjid = t.oid OFFSET 0) d
    WHERE t.number IN (0, refobjsubid)
      AND (deptype = 'n' OR t.oid = ANY ($2::oid[]) AND (deptype = 'a' OR deptype = 'i' AND t.number > 0))
    UNION
    -- The server records a partition key the other way round.
    SELECT classid, objid, 0 FROM pg_depend
    WHERE $3::int > 0 AND classid = $1::oid AND objid = ($2::oid[])[1] AND objsubid = $3::int AND refobjid = objid AND deptype = 'i'
), placed AS (
    -- A view stands for its rule.
    SELECT CASE WHEN view IS NULL THEN classid ELSE 'pg_class'::regclass::oid END AS classid,
           COALESCE(view, objid) AS objid, objsubid, view
    FROM direct,
         LATERAL (SELECT (SELECT ev_class FROM pg_rewrite
                          WHERE classid = 'pg_rewrite'::regclass AND oid = objid AND rulename = '_RETURN') AS view) v
    -- A constraint stands for its copies on partitions and inheriting tables. A column's own NOT NULL and
    -- default are in its definition.
    WHERE (classid <> 'pg_constraint'::regclass OR (
              SELECT CASE WHEN contype = 'n' THEN false
                          WHEN conparentid = 0 THEN conislocal OR conrelid = ANY ($2::oid[])
                          ELSE conparentid NOT IN (SELECT objid FROM direct WHERE classid = 'pg_constraint'::regclass) END
              FROM pg_constraint WHERE oid = objid))
      AND (classid <> 'pg_attrdef'::regclass OR (SELECT adrelid <> ALL ($2::oid[]) OR adnum <> $3::int FROM pg_attrdef WHERE oid = objid))
      AND ($3::int > 0 OR $1::oid <> 'pg_class'::regclass OR COALESCE(CASE classid::regclass::text
          WHEN 'pg_constraint' THEN (SELECT conrelid FROM pg_constraint WHERE oid = objid)
          WHEN 'pg_attrdef' THEN (SELECT adrelid FROM pg_attrdef WHERE oid = objid)
          WHEN 'pg_trigger' THEN (SELECT tgrelid FROM pg_trigger WHERE oid = objid)
          WHEN 'pg_rewrite' THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
          WHEN 'pg_policy' THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
          WHEN 'pg_statistic_ext' THEN (SELECT stxrelid FROM pg_statistic_ext WHERE oid = objid)
          WHEN 'pg_class' THEN (SELECT CASE WHEN relkind = 'S' THEN ($2::oid[])[1]
                                            ELSE COALESCE((SELECT indrelid FROM pg_index WHERE indexrelid = objid), objid) END
                                FROM pg_class WHERE oid = objid)
          END, 0) <> ALL ($2::oid[]))
), views(oid, through) AS (
    SELECT view, NULL::oid FROM placed WHERE view IS NOT NULL
    UNION
    SELECT ev_class, views.oid
    FROM views,
         LATERAL (SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN') FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = views.oid AND classid = 'pg_rewrite'::regclass OFFSET 0) d
    WHERE ev_class <> views.oid
), listed AS (
    SELECT *, count(*) OVER () AS total
    FROM (SELECT classid, objid, objsubid, NULL::oid AS through, false AS is_view FROM placed WHERE view IS NULL
          UNION ALL
          (SELECT DISTINCT ON (oid) 'pg_class'::regclass, oid, 0, through, true FROM views ORDER BY oid, through NULLS FIRST)) every
    -- Partitions and columns come by the thousand, and must not push out the rest.
    ORDER BY NOT is_view, classid = 'pg_class'::regclass, objid
    LIMIT $4::int
)
SELECT CASE WHEN classid = 'pg_constraint'::regclass THEN
                (SELECT CASE contype WHEN 'f' THEN 'foreign key' ELSE 'constraint' END FROM pg_constraint WHERE oid = objid)
            WHEN generated IS NOT NULL THEN 'generated column'
            WHEN objsubid > 0 THEN 'column'
            WHEN classid = $1::oid AND objid = ANY ($2::oid[]) AND $3::int > 0 THEN 'partition key of'
            WHEN classid = 'pg_class'::regclass AND (SELECT relispartition AND relkind NOT IN ('i', 'I') FROM pg_class WHERE oid = objid)
                THEN 'partition'
            ELSE type END AS kind,
       CASE WHEN classid = 'pg_proc'::regclass THEN objid::regprocedure::text ELSE COALESCE(generated, identity) END AS name,
       through::regclass::text, total
FROM listed,
     pg_identify_object(classid, objid, objsubid),
     LATERAL (SELECT (SELECT format('%s.%I', adrelid::regclass, attname) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
                      WHERE classid = 'pg_attrdef'::regclass AND pg_attrdef.oid = objid AND attgenerated <> ''
                      UNION ALL
                      SELECT identity FROM pg_attribute
                      WHERE classid = 'pg_class'::regclass AND attrelid = objid AND attnum = objsubid AND attgenerated <> '') AS generated) g
WHERE identity IS NOT NULL
ORDER BY NOT is_view, listed.through IS NOT NULL, type IN ('table', 'index', 'table column') AND generated IS NULL, 1, 2
