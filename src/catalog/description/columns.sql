-- $1: relations. $3: types, of which composite ones have columns. $4: whether it is for display.
SELECT a.attrelid::int8 AS relation, a.attname AS name, format_type(a.atttypid, a.atttypmod) AS data_type,
       a.attnum AS number, ARRAY[COALESCE(NULLIF(t.typbasetype, 0), t.oid)::int8, GREATEST(a.atttypmod, t.typtypmod)] AS base_type,
       CASE WHEN NOT $4::bool AND a.attcollation <> t.typcollation THEN
           (SELECT format('%I.%I', nspname, collname) FROM pg_collation o JOIN pg_namespace n ON n.oid = collnamespace
            WHERE o.oid = a.attcollation)
       END AS collation,
       a.attnotnull AS is_not_null, a.attislocal AS is_local,
       {may_be_null} AS may_be_null,
       CASE WHEN $4::bool AND t.typtype = 'd' THEN concat_ws(' ', format_type(t.typbasetype, t.typtypmod),
           (SELECT string_agg(pg_get_constraintdef(oid, true), ' ') FROM pg_constraint WHERE contypid = t.oid))
       END AS domain,
       CASE WHEN $4::bool THEN
           ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype) ORDER BY enumsortorder)
       END AS enum_labels,
       CASE WHEN a.atthasdef THEN
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum)
       END AS expression,
       NULLIF(a.attgenerated, '') AS generated, -- since 12
       NULLIF(a.attidentity, '') AS identity, -- since 10
       CASE WHEN a.attinhcount > 0 THEN
           (SELECT row_to_json(parents) FROM (
                SELECT bool_or(p.attnotnull) AS is_not_null, bool_or(p.atthasdef) AS has_default
                FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent AND p.attname = a.attname
                WHERE inhrelid = a.attrelid) parents)
       END AS in_parents,
       NULLIF(a.attstorage, t.typstorage) AS storage, t.typstorage AS type_storage,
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
