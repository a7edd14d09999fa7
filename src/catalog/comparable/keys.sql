-- $1: a relation. Its unique indexes whose columns are plain and NOT NULL.
SELECT i.indisprimary AS is_primary, array_agg(a.attname ORDER BY n) AS columns
FROM pg_index i
CROSS JOIN generate_series(0, array_length(i.indclass::oid[], 1) - 1) n
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
WHERE i.indrelid = $1::oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
GROUP BY i.indexrelid, i.indisprimary
HAVING bool_and(a.attnotnull)
ORDER BY 2
