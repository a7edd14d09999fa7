-- $1: relations. The sequences among them, and those that their columns own.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relpersistence = 'u' AS is_unlogged,
       seqtypid::regtype::text AS data_type, seqstart AS start, seqincrement AS increment, seqmin AS least,
       seqmax AS most, seqcache AS cache, seqcycle AS cycles,
       pg_get_userbyid(c.relowner) AS owner, c.relacl::text[] AS acl,
       acldefault('s', c.relowner)::text[] AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0) AS comment,
       (SELECT json_build_object('relation', refobjid::int8, 'table', refobjid::regclass::text, 'name', attname,
                                 'is_unlogged', (SELECT relpersistence = 'u' FROM pg_class WHERE oid = refobjid),
                                 'identity', CASE WHEN deptype = 'i' THEN attidentity END)
        FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i')) AS "column"
FROM pg_sequence
JOIN pg_class c ON c.oid = seqrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE seqrelid = ANY ($1::oid[] || ARRAY(
    SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]) AND refobjsubid > 0
      AND classid = 'pg_class'::regclass AND deptype IN ('a', 'i')))
ORDER BY c.relname
