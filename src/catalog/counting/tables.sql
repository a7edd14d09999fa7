-- $1: tables, each counted with its partitions and other children. $2: whether to ask for their sizes, which waits for their locks.
SELECT c.oid::int8, c.oid::regclass::text AS name, c.relkind <> 'm' AS stores_rows,
       has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS readable,
       row_security_active(c.oid) AS row_security, -- since 9.5
       sum(CASE WHEN $2::bool THEN pg_total_relation_size(m.oid) END)::int8 AS bytes,
       sum(CASE WHEN m.relkind = 'p' THEN 0 WHEN pg_stat_get_live_tuples(m.oid) > 0 THEN pg_stat_get_live_tuples(m.oid)
                ELSE GREATEST(m.reltuples, 0)::int8 END)::int8 AS estimated_rows
FROM pg_class c
-- pg_partition_tree would keep a lock on every partition.
JOIN LATERAL (
    SELECT oid, relkind, reltuples FROM pg_class WHERE oid = ANY (ARRAY(
        WITH RECURSIVE family(oid) AS (
            SELECT c.oid
            UNION ALL
            SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid)) FROM family
        ) SELECT oid FROM family))
    OFFSET 0
) m ON true
WHERE c.oid = ANY ($1::oid[]) AND c.relkind IN ('r', 'p', 'm')
GROUP BY c.oid, c.relkind, c.relnamespace
