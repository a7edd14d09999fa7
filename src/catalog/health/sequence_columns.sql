-- $1: sequences. Their values go into the columns that own them (serial, identity) or call them in a default, and
-- from there along foreign keys. Only columns narrower than bigint are listed.
WITH RECURSIVE key_columns AS (
    SELECT confrelid AS parent, unnest(confkey) AS parent_column, conrelid AS child, unnest(conkey) AS child_column
    FROM pg_constraint WHERE contype = 'f'
), fed(sequence, relation, number) AS (
    SELECT objid, refobjid, refobjsubid::int2 FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND objid = ANY ($1::oid[]) AND refclassid = 'pg_class'::regclass
    UNION
    SELECT d.refobjid, f.adrelid, f.adnum FROM pg_depend d JOIN pg_attrdef f ON f.oid = d.objid
    WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY ($1::oid[]) AND d.classid = 'pg_attrdef'::regclass
    UNION
    SELECT sequence, child, child_column FROM fed JOIN key_columns ON parent = relation AND parent_column = number
), ancestors(sequence, relation, name) AS (
    -- An inherited column can be altered only in the table that it comes from.
    SELECT sequence, relation, attname FROM fed JOIN pg_attribute ON attrelid = relation AND attnum = number
    UNION
    SELECT sequence, inhparent, name FROM ancestors JOIN pg_inherits ON inhrelid = relation
)
SELECT sequence::int8, relation::regclass::text AS "table", quote_ident(name) AS "column",
       atttypid::regtype::text AS type,
       ARRAY(SELECT regexp_replace(pg_describe_object(classid, objid, 0), '^rule "?_RETURN"? on ', '') FROM pg_depend
             WHERE refclassid = 'pg_class'::regclass AND refobjid = relation AND refobjsubid = attnum
               AND classid::regclass::text IN ('pg_rewrite', 'pg_trigger', 'pg_policy', 'pg_proc', 'pg_publication_rel')
             UNION SELECT 'the partition key' FROM pg_partitioned_table
             WHERE partrelid = relation AND attnum = ANY (partattrs::int2[])) AS obstacles
FROM ancestors
JOIN pg_attribute ON attrelid = relation AND attname = name
WHERE attinhcount = 0 AND atttypid IN ('int2'::regtype, 'int4'::regtype)
ORDER BY relation, attnum
