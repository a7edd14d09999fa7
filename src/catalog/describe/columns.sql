SELECT a.attname AS name,
       regexp_replace(format_type(a.atttypid, a.atttypmod), '^(time[a-z(0-9)]*) without time zone', E'\\1') AS type,
       -- Under NOT NULL … NOT VALID, older rows may still hold NULL.
       (SELECT count(*) > 0 FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum) OR -- since 18
       NOT (a.attnotnull OR t.typnotnull) AS nullable,
       CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, d.adrelid) END AS "default", -- since 12
       pg_get_expr(d.adbin, d.adrelid) AS "default", -- before 12
       CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END AS generated, -- since 12
       NULLIF(a.attgenerated = 'v', false) AS virtual, -- since 18
       CASE a.attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' END AS identity, -- since 10
       CASE WHEN t.typtype = 'd' THEN concat_ws(' ', format_type(t.typbasetype, t.typtypmod),
           (SELECT string_agg(pg_get_constraintdef(oid, true), ' ') FROM pg_constraint WHERE contypid = t.oid))
       END AS domain,
       col_description(a.attrelid, a.attnum) AS comment,
       -- The labels of an enum, of an array of one, or of a domain over one.
       ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype)
             ORDER BY enumsortorder) AS enum
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
