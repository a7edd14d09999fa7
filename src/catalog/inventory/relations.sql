-- The relations that this transaction holds a DDL lock on. A cursor runs this under an old snapshot, so it reads the
-- catalogs themselves, not the functions that would answer for the present. $1: whether it is about the present.
SELECT c.oid::int8, c.relkind AS kind, c.relfilenode::int8 AS file,
       (SELECT format('%I.%I', nspname, c.relname) FROM pg_namespace n WHERE n.oid = c.relnamespace) AS name,
       c.relpersistence = 't' AS temporary,
       NOT c.relispopulated AS is_unfilled, -- since 9.4
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND inhseqno = 1) AS inherits_from,
       c.relispartition AS is_partition, -- since 10
       (SELECT refobjid::int8 FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = c.oid AND c.relkind = 'S' AND deptype IN ('a', 'i')
        LIMIT 1) AS belongs_to,
       CASE WHEN c.relkind = 'S' AND $1::bool THEN -- since 10
           CASE WHEN has_sequence_privilege(c.oid, 'SELECT') THEN pg_sequence_last_value(c.oid) IS NULL END -- since 10
       END AS at_start, -- since 10
       (SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid AND tgconstraint <> 0 AND tgfoid < 16384
                                          AND tgenabled NOT IN ('O', 'A')) AS disabled_checks
FROM pg_class c
WHERE c.oid = ANY ($locked)
