-- A relation and those that go with it. $1: its partitions and children. $2: the tables that refer to it.
-- $3: the views on it.
WITH RECURSIVE doomed(oid) AS (
    SELECT unnest($relations)
    UNION
    SELECT unnest(ARRAY(
        SELECT inhrelid FROM pg_inherits WHERE inhparent = doomed.oid AND $1::bool
        UNION ALL
        SELECT conrelid FROM pg_constraint WHERE confrelid = doomed.oid AND $2::bool
        UNION ALL
        SELECT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = doomed.oid
          AND r.ev_type = '1' AND $3::bool))
    FROM doomed
)
SELECT c.oid::int8, c.oid::regclass::text AS name
FROM pg_class c
WHERE c.oid = ANY (ARRAY(SELECT oid FROM doomed)) AND c.relpersistence <> 't'
  AND NOT (c.relispartition AND EXISTS (SELECT FROM pg_inherits JOIN doomed ON inhparent = doomed.oid WHERE inhrelid = c.oid)) -- since 10
ORDER BY c.oid <> ALL ($relations), 2
