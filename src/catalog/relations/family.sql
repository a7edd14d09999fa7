-- $1: a relation, which is counted with its partitions and other descendants.
WITH RECURSIVE {family}
SELECT (SELECT sum({estimated_rows})::int8 FROM family JOIN pg_class c ON c.oid = family.oid) AS estimated_rows,
       (SELECT NULLIF(count(*), 0) FROM family JOIN pg_class m ON m.oid = family.oid
        WHERE m.oid <> c.oid AND m.relkind <> 'p' AND c.relkind = 'p') AS partitions,
       (SELECT NULLIF(count(*), 0) FROM family WHERE family.oid <> c.oid AND c.relkind <> 'p') AS inheriting_tables,
       {access} AS access
FROM pg_class c
WHERE c.oid = $1::oid
