-- The unique columns that take an ascending sequence's values as they are. It locks none of their tables.
WITH fed(sequence, relation, number) AS (
    SELECT objid, refobjid, refobjsubid::int2 FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype = 'i' AND refobjsubid > 0
    UNION ALL
    SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef f ON f.oid = objid
    WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
      AND CASE WHEN adbin::text !~ '\{VAR ' THEN pg_get_expr(adbin, 0) ~ '^nextval\(''[^'']*''::regclass\)$' END
), locked AS (
    SELECT COALESCE(indrelid, relation) AS relation FROM {locks} l LEFT JOIN pg_index ON indexrelid = relation
    WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
SELECT sequence::int8, relation::regclass::text AS "table", quote_ident(attname) AS "column",
       2 + (SELECT count(*) FROM pg_index WHERE indrelid = t.oid) AS locks,
       has_sequence_privilege(s.oid, 'SELECT') IS TRUE AND has_schema_privilege(s.relnamespace, 'USAGE') IS TRUE
           AS selects_sequence,
       (has_column_privilege(t.oid, attnum, 'SELECT') AND has_schema_privilege(t.relnamespace, 'USAGE')
           -- These names go into a catalog query, in which such marks have a meaning.
           AND concat(relation::regclass, attname, sequence::regclass) !~ '[\n\r]|-{2}|[$]relation'
           AND NOT row_security_active(t.oid) AND relation NOT IN (SELECT relation FROM locked)) IS TRUE AS is_open
FROM fed
JOIN pg_sequence ON seqrelid = sequence AND seqincrement > 0
JOIN pg_class s ON s.oid = sequence
JOIN pg_class t ON t.oid = relation AND t.relkind = 'r'
JOIN pg_attribute ON attrelid = relation AND attnum = number
WHERE atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
  AND (t.relpersistence = 'p' OR t.relpersistence = 'u' AND NOT pg_is_in_recovery())
  AND EXISTS (SELECT FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0]
              WHERE indrelid = t.oid AND indisunique AND indisvalid AND indpred IS NULL AND opcdefault
                AND indkey[0] = number AND array_length(indclass::oid[], 1) = 1)
