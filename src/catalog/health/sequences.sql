-- A sequence feeds a column through ownership (serial, identity) or through a default that calls it.
SELECT s.seqrelid::regclass::text AS name, s.seqtypid::regtype::text AS type,
       s.seqmin AS least, s.seqmax AS most, s.seqincrement > 0 AS ascending,
       has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') AS readable,
       CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') AND (c.relpersistence = 'p' OR NOT pg_is_in_recovery())
            THEN pg_sequence_last_value(s.seqrelid) END AS last_value,
       fed.attrelid::regclass::text AS "table", quote_ident(fed.attname) AS "column", fed.atttypid::regtype::text AS column_type
FROM pg_sequence s
JOIN pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
LEFT JOIN LATERAL (
    SELECT a.attrelid, a.attname, a.atttypid
    FROM (
        SELECT refobjid, refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = s.seqrelid AND refclassid = 'pg_class'::regclass
        UNION ALL
        SELECT f.adrelid, f.adnum FROM pg_depend d JOIN pg_attrdef f ON f.oid = d.objid
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = s.seqrelid AND d.classid = 'pg_attrdef'::regclass
    ) uses
    JOIN pg_attribute a ON a.attrelid = uses.refobjid AND a.attnum = uses.refobjsubid AND a.attlen > 0
    ORDER BY a.attlen, a.attrelid
    LIMIT 1
) fed ON true
WHERE NOT s.seqcycle
