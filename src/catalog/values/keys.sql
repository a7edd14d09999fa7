-- The top-level keys of a json column in the sample. json_each fails on an escaped NUL, which only json can hold.
WITH objects AS (
    SELECT document FROM (SELECT document{n} AS document FROM sample WHERE document{n} IS NOT NULL LIMIT 500) first
    WHERE pg_catalog.{type}_typeof(document) OPERATOR(pg_catalog.=) 'object'
      AND ('{type}' OPERATOR(pg_catalog.=) 'jsonb'::pg_catalog.text
           OR pg_catalog.strpos(document::pg_catalog.text, E'\\u0000') OPERATOR(pg_catalog.=) 0)
), keys AS (
    SELECT key, pg_catalog.string_agg(DISTINCT pg_catalog.{type}_typeof(value), '|') AS types, pg_catalog.count(*) AS times
    FROM objects, pg_catalog.{type}_each(document)
    GROUP BY 1
)
SELECT pg_catalog.json_build_object(
    'objects', (SELECT pg_catalog.count(*) FROM objects),
    'key_count', (SELECT pg_catalog.count(*) FROM keys),
    'keys', ARRAY(SELECT pg_catalog.json_build_array(key, types, times) FROM keys
                  WHERE pg_catalog.octet_length(key) OPERATOR(pg_catalog.<=) {longest}
                  ORDER BY times DESC, key LIMIT 20))
