-- All that hangs on the column $2 of the table $1, if it is a smallint or an integer. $3 and $4 name the column and the
-- trigger that would be added.
WITH col AS (
    SELECT * FROM pg_attribute
    WHERE attrelid = $1::oid AND attname = $2::name AND atttypid IN ('int2'::regtype, 'int4'::regtype)
), dependents AS (
    SELECT DISTINCT classid, objid, objsubid, deptype FROM pg_depend, col
    WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
), keys AS (
    SELECT * FROM pg_constraint
    WHERE contype IN ('p', 'u', 'f', 'n') AND oid IN (SELECT objid FROM dependents WHERE classid = 'pg_constraint'::regclass)
), indexes AS (
    SELECT i.*, c.relname, c.reltablespace, amname, attnum = ANY (indkey) AS lists_column
    FROM col JOIN pg_index i ON indrelid = attrelid JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = c.relam
    WHERE attnum = ANY (indkey) OR indexrelid IN (SELECT objid FROM dependents WHERE classid = 'pg_class'::regclass)
), own_default AS (
    SELECT d.* FROM pg_attrdef d JOIN col ON (adrelid, adnum) = (attrelid, attnum)
), sequences AS (
    SELECT s.*, c.relacl, c.relowner, owned.deptype
    FROM pg_sequence s JOIN pg_class c ON c.oid = seqrelid
    LEFT JOIN dependents owned ON owned.classid = 'pg_class'::regclass AND owned.objid = seqrelid
    WHERE owned.objid IS NOT NULL OR seqrelid IN (
        SELECT refobjid FROM pg_depend
        WHERE classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM own_default) AND refclassid = 'pg_class'::regclass)
), obstacles(kind, name) AS (
    SELECT 'family', '' FROM pg_class WHERE oid = $1::oid AND (relkind <> 'r' OR reloftype <> 0
        OR EXISTS (SELECT FROM pg_inherits WHERE $1::oid IN (inhrelid, inhparent)))
    UNION ALL SELECT 'name_taken', attname::text FROM pg_attribute WHERE attrelid = $1::oid AND attname = $3::name
    UNION ALL SELECT 'dependent', pg_describe_object('pg_class'::regclass, ev_class, 0)
        FROM dependents JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
    UNION ALL SELECT 'dependent', pg_describe_object(classid, objid, objsubid) FROM dependents
        WHERE (classid::regclass, objid) NOT IN (
            SELECT 'pg_constraint'::regclass, oid FROM keys UNION ALL SELECT 'pg_class', indexrelid FROM indexes
            UNION ALL SELECT 'pg_class', seqrelid FROM sequences UNION ALL SELECT 'pg_attrdef', oid FROM own_default
            UNION ALL SELECT 'pg_rewrite', oid FROM pg_rewrite WHERE oid = objid AND ev_type = '1')
    UNION ALL SELECT 'dependent', pg_describe_object(classid, objid, objsubid) FROM sequences s
        JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = seqrelid AND pg_depend.deptype = 'n' WHERE s.deptype = 'i'
    UNION ALL SELECT 'special_column', '' FROM col
        WHERE attgenerated <> '' OR cardinality(attacl) > 0 OR attoptions IS NOT NULL OR attstattarget >= 0
    UNION ALL SELECT 'special_index', relname::text FROM indexes
        WHERE NOT (lists_column AND indisvalid AND indimmediate AND reltablespace = 0 AND amname IN ('btree', 'hash'))
    UNION ALL SELECT 'partitioned_key', conname::text FROM keys JOIN pg_class c ON c.oid IN (conrelid, confrelid)
        WHERE contype = 'f' AND (relkind = 'p' OR relispartition)
    UNION ALL SELECT 'not_owner', oid::regclass::text FROM pg_class WHERE NOT pg_has_role(relowner, 'USAGE')
        AND oid IN (SELECT $1::oid UNION SELECT conrelid FROM keys UNION SELECT seqrelid FROM sequences)
    UNION ALL SELECT 'no_create', relnamespace::regnamespace::text FROM pg_class
        WHERE oid = $1::oid AND NOT has_schema_privilege(relnamespace, 'CREATE')
    -- In tgtype, 16 is UPDATE, and 7 is BEFORE INSERT FOR EACH ROW.
    UNION ALL SELECT 'update_code', tgname::text FROM pg_trigger WHERE tgrelid = $1::oid AND NOT tgisinternal
        AND tgenabled IN ('O', 'A') AND tgtype & 16 <> 0 AND tgattr::text = ''
    UNION ALL SELECT 'update_code', rulename::text FROM pg_rewrite WHERE ev_class = $1::oid AND ev_type = '2'
    UNION ALL SELECT 'later_trigger', tgname::text FROM pg_trigger WHERE tgrelid = $1::oid AND tgtype & 3 = 3 AND tgname >= $4::name
    UNION ALL SELECT 'unchecked_rows', conname::text FROM pg_constraint
        WHERE conrelid = $1::oid AND contype IN ('c', 'n') AND NOT convalidated
    UNION ALL SELECT 'row_security', '' WHERE row_security_active($1::oid)
    UNION ALL SELECT 'published', pubname::text FROM pg_publication p
        WHERE $1::oid IN (SELECT relid FROM pg_get_publication_tables(p.pubname::text))
    UNION ALL SELECT 'no_key', '' WHERE NOT EXISTS (
        SELECT FROM pg_index WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
            AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND NOT attnotnull))
)
SELECT nspname AS schema, c.relname AS table_name, quote_ident(attname) AS printed_name, attnotnull AS is_required,
    (SELECT conname FROM keys WHERE contype = 'n') AS not_null_name,
    (SELECT pg_get_expr(adbin, adrelid) FROM own_default) AS default_sql,
    CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END AS identity,
    col_description(attrelid, attnum) AS comment,
    ARRAY(SELECT json_build_object('kind', kind, 'name', name) FROM obstacles) AS obstacles,
    ARRAY(SELECT json_build_object('name', i.relname, 'is_unique', indisunique, 'sql', pg_get_indexdef(indexrelid),
            'constraint', CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END,
            'is_replica_identity', indisreplident, 'is_clustered', indisclustered,
            'comment', obj_description(indexrelid, 'pg_class'), 'constraint_comment', obj_description(k.oid, 'pg_constraint'))
        FROM indexes i LEFT JOIN pg_constraint k ON conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u')
        ORDER BY i.relname) AS indexes,
    ARRAY(SELECT json_build_object('name', conname, 'table', conrelid::regclass::text,
            'sql', pg_get_constraintdef(k.oid), 'is_valid', convalidated, 'comment', obj_description(k.oid, 'pg_constraint'),
            'narrow_column', (SELECT quote_ident(a.attname) FROM pg_attribute a WHERE confrelid = col.attrelid
                AND a.attrelid = conrelid AND a.attnum = conkey[array_position(confkey, col.attnum)] AND a.attlen IN (2, 4)))
        -- A key also depends on the index that it uses, which may only INCLUDE the column.
        FROM pg_constraint k WHERE contype = 'f' AND (k.oid IN (SELECT oid FROM keys) OR conindid IN (SELECT indexrelid FROM indexes))
        ORDER BY conname, conrelid) AS foreign_keys,
    ARRAY(SELECT json_build_object('name', seqrelid::regclass::text, 'is_owned', deptype IS NOT NULL,
            'is_identity', deptype IS NOT DISTINCT FROM 'i', 'start', seqstart, 'increment', seqincrement, 'cache', seqcache,
            'cycles', seqcycle, 'min', CASE WHEN seqmin NOT IN (-32768, -2147483648) THEN seqmin END,
            'max', CASE WHEN seqmax NOT IN (32767, 2147483647) THEN seqmax END, 'comment', obj_description(seqrelid, 'pg_class'),
            'grants', ARRAY(SELECT json_build_object('privilege', privilege_type, 'may_grant', is_grantable,
                    'role', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
                FROM aclexplode(s.relacl) WHERE grantee <> s.relowner))
        FROM sequences s ORDER BY seqrelid) AS sequences
FROM col JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
