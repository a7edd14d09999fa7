-- $1: relations. The sequences among them, and those that their columns own.
-- Before 10 no catalog has the cache, and only a role that may use a sequence sees its other options.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relpersistence = 'u' AS is_unlogged,
       seqtypid::regtype::text AS data_type, seqstart AS start, seqincrement AS increment, seqmin AS least, -- since 10
       seqmax AS most, seqcache AS cache, seqcycle AS cycles, -- since 10
       'bigint' AS data_type, COALESCE(s.start_value, 1) AS start, COALESCE(s.increment, 1) AS increment, -- before 10
       COALESCE(s.minimum_value, 1) AS least, COALESCE(s.maximum_value, 9223372036854775807) AS most, -- before 10
       1 AS cache, COALESCE(s.cycle_option, false) AS cycles, -- before 10
       pg_get_userbyid(c.relowner) AS owner, c.relacl::text[] AS acl,
       acldefault('s', c.relowner)::text[] AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0) AS comment,
       (SELECT json_build_object('relation', refobjid::int8, 'table', refobjid::regclass::text, 'name', attname,
                                 'is_unlogged', (SELECT relpersistence = 'u' FROM pg_class WHERE oid = refobjid),
                                 'identity', CASE WHEN deptype = 'i' THEN attidentity END) -- since 10
                                 'identity', NULL) -- before 10
        FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i')) AS "column"
FROM pg_class c
JOIN pg_sequence ON seqrelid = c.oid -- since 10
LEFT JOIN LATERAL pg_sequence_parameters(CASE WHEN c.relkind = 'S' THEN -- before 10
    CASE WHEN has_sequence_privilege(c.oid, 'SELECT, UPDATE, USAGE') THEN c.oid END END) s ON true -- before 10
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'S' AND c.oid = ANY ($1::oid[] || ARRAY(
    SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]) AND refobjsubid > 0
      AND classid = 'pg_class'::regclass AND deptype IN ('a', 'i')))
ORDER BY c.relname
