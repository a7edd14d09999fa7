-- $1: a JSON list of [table's oid, column]. Reads no table. pg_stats hides what the role may not read.
SELECT a.attrelid::int8 AS "table", a.attname AS "column", s.n_distinct AS "distinct",
       (SELECT min(n)::float8 FROM unnest(s.numbers) n) AS least,
       (SELECT max(n)::float8 FROM unnest(s.numbers) n) AS greatest,
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = a.atttypid) AS labels,
       COALESCE(s.common, '{}') AS common
FROM json_array_elements($1::json) wanted
CROSS JOIN LATERAL (
    SELECT attrelid, attname, atttypid, relname,
           (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) AS nspname
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid = (wanted ->> 0)::oid AND attname = (wanted ->> 1)::name
    OFFSET 0
) a
LEFT JOIN LATERAL (
    SELECT n_distinct,
           CASE WHEN a.atttypid IN (20, 21, 23)
                THEN histogram_bounds::text::int8[] || most_common_vals::text::int8[] END AS numbers,
           CASE WHEN a.atttypid IN (25, 1043) AND right(lower(a.attname::text), 4) = 'type'
                THEN most_common_vals::text::text[] END AS common
    FROM pg_stats
    WHERE schemaname = a.nspname AND tablename = a.relname AND attname = a.attname
    ORDER BY inherited DESC
    LIMIT 1
) s ON true
