-- $1: a table, counted with its partitions and children.
WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION ALL
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT sum(pg_total_relation_size(c.oid))::int8 AS bytes,
       sum(CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE pg_stat_get_live_tuples(c.oid) END)::int8 AS estimated_rows
FROM family JOIN pg_class c ON c.oid = family.oid
WHERE relkind <> 'p'
