-- $1: a relation, which is counted with its partitions and other descendants.
WITH RECURSIVE {family}
-- A chunk without an estimate may be compressed, and hold most of the rows.
SELECT (SELECT CASE WHEN bool_or(is_chunk AND own_rows IS NULL) THEN NULL ELSE sum(own_rows)::int8 END
        FROM (SELECT {estimated_rows} AS own_rows, {is_chunk} AS is_chunk
              FROM family JOIN pg_class c ON c.oid = family.oid OFFSET 0) members) AS estimated_rows,
       (SELECT NULLIF(count(*), 0) FROM family JOIN pg_class m ON m.oid = family.oid
        WHERE m.oid <> c.oid AND m.relkind <> 'p' AND c.relkind = 'p') AS partitions,
       (SELECT NULLIF(count(*), 0) FROM family WHERE family.oid <> c.oid AND c.relkind <> 'p') AS inheriting_tables,
       {access} AS access
FROM pg_class c
WHERE c.oid = $1::oid
