WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT i.inhrelid FROM family JOIN pg_inherits i ON i.inhparent = family.oid
)
SELECT obj_description(c.oid, 'pg_class') AS comment,
       (SELECT sum(CASE WHEN m.reltuples > 0 THEN m.reltuples::int8
                        WHEN m.reltuples = 0 AND pg_stat_get_live_tuples(m.oid) = 0 THEN 0 -- since 14
                        ELSE NULLIF(pg_stat_get_live_tuples(m.oid), 0) END)::int8
        FROM family JOIN pg_class m ON m.oid = family.oid WHERE m.relkind IN ('r', 'm', 'f')) AS estimated_rows,
       pg_get_partkeydef(c.oid) AS partition_key, -- since 10
       (SELECT NULLIF(count(*), 0) FROM family JOIN pg_class m ON m.oid = family.oid
        WHERE m.oid <> c.oid AND m.relkind <> 'p' AND c.relkind = 'p') AS partitions,
       (SELECT NULLIF(count(*), 0) FROM family WHERE family.oid <> c.oid AND c.relkind <> 'p') AS inheriting_tables,
       pg_get_expr(c.relpartbound, c.oid) AS partition_bound, -- since 10
       ARRAY(SELECT attname FROM pg_inherits JOIN pg_depend ON classid = c.tableoid AND objid = inhparent AND deptype = 'i'
             JOIN pg_attribute ON attrelid = objid AND attnum = objsubid WHERE inhrelid = c.oid) AS parent_key,
       ARRAY(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno) AS parents,
       NULLIF(c.relrowsecurity, false) AS row_security, -- since 9.5
       CASE WHEN NOT (has_schema_privilege(c.relnamespace, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')) THEN 'none'
            WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN 'some columns' END AS access,
       CASE WHEN c.relkind IN ('v', 'm') THEN btrim(pg_get_viewdef(c.oid, true)) END AS definition
FROM pg_class c
WHERE c.oid = $1::oid
