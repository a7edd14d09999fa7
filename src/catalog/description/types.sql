-- $3: types.
SELECT t.oid::int8, typrelid::int8 AS relation, n.nspname AS schema, typname AS name, typtype AS kind,
       ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labels,
       CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) END AS base,
       (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
        WHERE oid = t.typcollation AND oid <> (SELECT typcollation FROM pg_type WHERE oid = t.typbasetype)) AS collation,
       typnotnull AS is_not_null, pg_get_expr(typdefaultbin, 0) AS "default",
       array_remove(CASE typtype
           WHEN 'r' THEN (SELECT ARRAY[
               'SUBTYPE = ' || rngsubtype::regtype,
               'MULTIRANGE_TYPE_NAME = ' || rngmultitypid::regtype, -- since 14
               (SELECT format('SUBTYPE_OPCLASS = %s.%I', opcnamespace::regnamespace, opcname) FROM pg_opclass
                WHERE oid = rngsubopc AND NOT opcdefault),
               (SELECT format('COLLATION = %s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                WHERE oid = rngcollation AND oid <> (SELECT typcollation FROM pg_type WHERE oid = rngsubtype)),
               'CANONICAL = ' || NULLIF(rngcanonical::oid, 0)::regproc, 'SUBTYPE_DIFF = ' || NULLIF(rngsubdiff::oid, 0)::regproc]
               FROM pg_range WHERE rngtypid = t.oid)
           WHEN 'b' THEN ARRAY[
               'INPUT = ' || typinput, 'OUTPUT = ' || typoutput, 'RECEIVE = ' || NULLIF(typreceive::oid, 0)::regproc,
               'SEND = ' || NULLIF(typsend::oid, 0)::regproc, 'TYPMOD_IN = ' || NULLIF(typmodin::oid, 0)::regproc,
               'TYPMOD_OUT = ' || NULLIF(typmodout::oid, 0)::regproc, 'ANALYZE = ' || NULLIF(typanalyze::oid, 0)::regproc,
               'SUBSCRIPT = ' || NULLIF(typsubscript::oid, 0)::regproc, -- since 14
               'INTERNALLENGTH = ' || NULLIF(typlen, -1), CASE WHEN typbyval THEN 'PASSEDBYVALUE' END,
               'ALIGNMENT = ' || CASE typalign WHEN 'c' THEN 'char' WHEN 's' THEN 'int2' WHEN 'd' THEN 'double' END,
               'STORAGE = ' || CASE typstorage WHEN 'e' THEN 'external' WHEN 'x' THEN 'extended' WHEN 'm' THEN 'main' END,
               'CATEGORY = ' || quote_literal(NULLIF(typcategory::text, 'U')), CASE WHEN typispreferred THEN 'PREFERRED = true' END,
               'DEFAULT = ' || quote_literal(typdefault), 'ELEMENT = ' || NULLIF(typelem, 0)::regtype,
               'DELIMITER = ' || quote_literal(NULLIF(typdelim::text, ',')), CASE WHEN typcollation <> 0 THEN 'COLLATABLE = true' END]
           ELSE '{}' END, NULL) AS properties,
       pg_get_userbyid(typowner) AS owner, typacl::text[] AS acl,
       acldefault('T', typowner)::text[] AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = t.oid AND classoid = t.tableoid) AS comment
FROM pg_type t
JOIN pg_namespace n ON n.oid = typnamespace
WHERE t.oid = ANY ($3::oid[])
ORDER BY n.nspname, typname
