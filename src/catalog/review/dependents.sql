-- What keeps the server from changing the type of the column $2 of the table $1. It makes the indexes, constraints and
-- statistics anew by itself. OFFSET 0 keeps each step on an index.
WITH RECURSIVE {family}, direct AS (
    SELECT DISTINCT classid, objid, objsubid, COALESCE(adrelid, ev_class, objid) AS shown, COALESCE(adnum, objsubid) AS number,
        CASE WHEN COALESCE(adrelid, ev_class) IS NULL THEN classid ELSE refclassid END AS shown_catalog
    FROM family JOIN pg_attribute a ON attrelid = family.oid AND attname = $2::name
    CROSS JOIN LATERAL (SELECT * FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum OFFSET 0) d
    -- A view stands for its rule, and a generated column for its expression.
    LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
    LEFT JOIN pg_attrdef e ON classid = 'pg_attrdef'::regclass AND e.oid = objid
    WHERE (classid::regclass::text IN ('pg_rewrite', 'pg_trigger', 'pg_policy', 'pg_proc', 'pg_publication_rel')
            OR adnum <> attnum OR objsubid > 0)
        -- A parent's generated column or trigger stands for its copies.
        AND (attrelid = $1::oid OR NOT EXISTS (
            SELECT FROM pg_attribute g WHERE g.attrelid = a.attrelid AND g.attnum = COALESCE(adnum, objsubid) AND g.attinhcount > 0
            UNION ALL SELECT FROM pg_depend p WHERE (p.classid, p.objid, p.refclassid) = (d.classid, d.objid, 'pg_trigger'::regclass)))
)
SELECT CASE WHEN number > 0 THEN 'generated column' ELSE type END || ' ' || identity AS label,
    ARRAY(WITH RECURSIVE needed(catalog, id, part) AS (
            SELECT direct.classid, direct.objid, direct.objsubid
            UNION
            SELECT next.* FROM needed, LATERAL (
                SELECT refclassid, refobjid, refobjsubid FROM pg_depend WHERE classid = catalog AND objid = id AND objsubid IN (0, part)
                UNION ALL SELECT 'pg_rewrite'::regclass::oid, oid, 0 FROM pg_rewrite
                    WHERE catalog = 'pg_class'::regclass AND ev_class = id AND ev_type = '1' OFFSET 0) next
        )
        SELECT json_build_object('kind', CASE WHEN part > 0 THEN 'column' ELSE address.type END,
            'name', object_names[cardinality(object_names)],
            'table', CASE catalog::regclass::text WHEN 'pg_class' THEN id
                WHEN 'pg_trigger' THEN (SELECT tgrelid FROM pg_trigger WHERE oid = id)
                WHEN 'pg_policy' THEN (SELECT polrelid FROM pg_policy WHERE oid = id)
                WHEN 'pg_rewrite' THEN (SELECT ev_class FROM pg_rewrite WHERE oid = id) END::int8)
        FROM needed, pg_identify_object_as_address(catalog, id, part) address WHERE cardinality(object_names) > 0
        UNION ALL SELECT json_build_object('kind', 'expression', 'name', attname, 'table', shown::int8)
        FROM pg_attribute WHERE number > 0 AND attrelid = shown AND attnum = number
    ) AS needs
FROM direct, pg_identify_object(shown_catalog, shown, number)
ORDER BY 1
