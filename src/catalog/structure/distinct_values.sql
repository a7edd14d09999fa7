-- $1, $2: a table's schema and name. A negative n_distinct is a fraction of the rows.
SELECT attname AS "column", max(CASE WHEN n_distinct < 0 THEN -n_distinct * 1e12 ELSE n_distinct END) AS rank
FROM pg_stats
WHERE schemaname = $1::name AND tablename = $2::name
GROUP BY attname
