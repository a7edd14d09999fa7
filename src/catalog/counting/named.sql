-- What a forecast needs to know of a relation.
SELECT c.oid::int8, c.oid::regclass::text AS name, c.relpersistence = 't' AS temporary,
       c.relrowsecurity AS has_row_security, -- since 9.5
       ARRAY(SELECT json_build_array(polname, oid::int8) FROM pg_policy WHERE polrelid = c.oid) AS policies, -- since 9.5
       ARRAY(SELECT row_to_json(a) FROM (
           SELECT attnum AS number, attname AS name, format_type(atttypid, atttypmod) AS type_name,
                  ARRAY[COALESCE(NULLIF(typbasetype, 0), atttypid)::int8, GREATEST(atttypmod, typtypmod)] AS base_type
           FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
           WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND c.relkind IN ('r', 'p')
       ) a) AS columns
FROM pg_class c
WHERE c.oid = ANY ($relations)
