-- $1: relations. $3: types, of which composite ones have columns.
SELECT a.attrelid::int8 AS relation, a.attname AS name, format_type(a.atttypid, a.atttypmod) AS data_type,
       CASE WHEN a.attcollation <> t.typcollation THEN
           (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = a.attcollation)
       END AS collation,
       a.attnotnull AS is_not_null, a.attislocal AS is_local,
       CASE WHEN a.atthasdef THEN
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum)
       END AS expression,
       NULLIF(a.attgenerated, '') AS generated, NULLIF(a.attidentity, '') AS identity,
       CASE WHEN a.attinhcount > 0 THEN
           (SELECT json_build_object('is_not_null', bool_or(p.attnotnull), 'has_default', bool_or(p.atthasdef))
            FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent AND p.attname = a.attname
            WHERE inhrelid = a.attrelid)
       END AS in_parents,
       NULLIF(a.attstorage, t.typstorage) AS storage,
       NULLIF(a.attcompression, '') AS compression, -- since 14
       NULLIF(a.attstattarget, -1) AS statistics, a.attoptions AS options, a.attfdwoptions AS foreign_options,
       a.attacl::text[] AS acl,
       (SELECT description FROM pg_description
        WHERE objoid = a.attrelid AND classoid = 'pg_class'::regclass AND objsubid = a.attnum) AS comment
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
WHERE a.attrelid = ANY ($1::oid[] || ARRAY(SELECT typrelid FROM pg_type WHERE oid = ANY ($3::oid[])))
  AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum
