-- The relations that this transaction holds a DDL lock on. A cursor runs this under an old snapshot, so it reads the
-- catalogs themselves, not the functions that would answer for the present. $1: whether it is about the present.
SELECT c.oid::int8, c.relname AS bare_name, c.relkind AS kind, c.relfilenode::int8 AS file,
       (SELECT format('%I.%I', nspname, c.relname) FROM pg_namespace n WHERE n.oid = c.relnamespace) AS name,
       c.relpersistence = 't' AS temporary, c.relnatts AS last_column,
    (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND inhseqno = 1) AS inherits_from,
       (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent, -- since 10
       c.relrowsecurity::int + (c.relrowsecurity AND c.relforcerowsecurity)::int AS row_security, -- since 9.5
       (SELECT refobjid::int8 FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = c.oid AND c.relkind IN ('i', 'I', 'S') AND deptype IN ('a', 'i')
        LIMIT 1) AS belongs_to,
       CASE WHEN c.relkind = 'S' AND $1::bool THEN -- since 10
           CASE WHEN has_sequence_privilege(c.oid, 'SELECT') THEN pg_sequence_last_value(c.oid) IS NULL END -- since 10
       END AS at_start, -- since 10
       ARRAY(SELECT row_to_json(a) FROM (
           SELECT attnum AS number, attname AS name, format_type(atttypid, atttypmod) AS type_name, attinhcount > 0 AS inherited,
                  COALESCE(NULLIF(typbasetype, 0), atttypid)::int8 AS type_oid, GREATEST(atttypmod, typtypmod) AS modifier
           FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
           WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND c.relkind IN ('r', 'p')
       ) a) AS columns,
       ARRAY(SELECT row_to_json(t) FROM (
           SELECT oid::int8, tgname AS name, tgenabled IN ('O', 'A') AS enabled, tgisinternal AS internal
           FROM pg_trigger WHERE tgrelid = c.oid
       ) t) AS triggers
       , ARRAY(SELECT json_build_object('oid', oid::int8, 'name', polname) FROM pg_policy WHERE polrelid = c.oid) AS policies -- since 9.5
FROM pg_class c
WHERE c.oid = ANY ($locked)
