-- $1: names of relations. Those of which this role may read a column, with all such columns.
SELECT nspname AS schema, relname AS name, bool_or(NOT can_select) AS has_others,
       array_agg(attname ORDER BY attnum) FILTER (WHERE can_select) AS columns
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped,
LATERAL has_column_privilege(c.oid, attnum, 'SELECT') can_select
WHERE relname = ANY ($1::name[]) AND relkind IN ('r', 'p', 'v', 'm', 'f')
GROUP BY 1, 2 HAVING bool_or(can_select) ORDER BY 1, 2
