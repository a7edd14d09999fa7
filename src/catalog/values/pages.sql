-- $1: a relation. The pages that it and the tables below it have now, whatever the statistics say. NULL if pages
-- cannot be sampled: a view has none, and TABLESAMPLE reads a foreign partition whole.
WITH RECURSIVE {family}
SELECT CASE WHEN bool_and(relkind IN ('r', 'p', 'm'))
            THEN (sum(pg_relation_size(c.oid)) / current_setting('block_size')::int)::int8 END AS pages
FROM family JOIN pg_class c ON c.oid = family.oid
