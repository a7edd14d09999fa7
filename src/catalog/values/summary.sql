-- One column of the sample. It runs under the caller's search path, on which the functions in views and policies
-- count, so every name is qualified.
WITH grouped AS (
    SELECT value{n} AS value, pg_catalog.count(*) AS times, pg_catalog.count(size{n}) AS filled FROM sample GROUP BY 1
), counted AS (
    SELECT value, times FROM grouped WHERE value IS NOT NULL
)
SELECT pg_catalog.json_build_object(
    'rows', (SELECT COALESCE(pg_catalog.sum(times), 0) FROM grouped),
    'filled', (SELECT COALESCE(pg_catalog.sum(filled), 0) FROM grouped),
    'read', (SELECT COALESCE(pg_catalog.sum(times), 0) FROM counted),
    'distinct', (SELECT pg_catalog.count(*) FROM counted),
    'common', ARRAY(SELECT pg_catalog.json_build_array({printed}, times)
                    FROM (TABLE counted ORDER BY times DESC, value LIMIT {most}) common),
    'least', (SELECT {printed} FROM (TABLE counted ORDER BY value LIMIT 1) one),
    'greatest', (SELECT {printed} FROM (TABLE counted ORDER BY value DESC LIMIT 1) one),
    'json', ({keys})
) AS summary
