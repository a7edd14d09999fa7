-- $1: a relation, which is counted with its partitions and other descendants.
WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT i.inhrelid FROM family JOIN pg_inherits i ON i.inhparent = family.oid
)
SELECT (SELECT sum(CASE WHEN m.reltuples > 0 THEN m.reltuples::int8
                        WHEN m.reltuples = 0 AND pg_stat_get_live_tuples(m.oid) = 0 THEN 0 -- since 14
                        ELSE NULLIF(pg_stat_get_live_tuples(m.oid), 0) END)::int8
        FROM family JOIN pg_class m ON m.oid = family.oid WHERE m.relkind IN ('r', 'm', 'f')) AS estimated_rows,
       (SELECT NULLIF(count(*), 0) FROM family JOIN pg_class m ON m.oid = family.oid
        WHERE m.oid <> c.oid AND m.relkind <> 'p' AND c.relkind = 'p') AS partitions,
       (SELECT NULLIF(count(*), 0) FROM family WHERE family.oid <> c.oid AND c.relkind <> 'p') AS inheriting_tables,
       CASE WHEN NOT (has_schema_privilege(c.relnamespace, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')) THEN 'none'
            WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN 'some columns' END AS access
FROM pg_class c
WHERE c.oid = $1::oid
