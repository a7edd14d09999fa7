-- Adds to the objects $1 their parents and owning tables; the children of $2; all that needs $3, and the tables that refer to those; and
-- what the schemas $4 hold. The rows of the tables $5 are at stake, and with $6 those of the tables that refer to them.
-- The DDL also locks their parents, with $7; and the tables that their keys lead to, if one of the names $8 takes a key along.
WITH RECURSIVE at_stake(oid) AS (
    SELECT unnest($5::oid[])
    UNION SELECT unnest(ARRAY(
        SELECT inhrelid FROM pg_inherits WHERE inhparent = at_stake.oid
        UNION ALL SELECT conrelid FROM pg_constraint WHERE $6::bool AND confrelid = at_stake.oid)) FROM at_stake
), also_locked(oid) AS (
    SELECT inhparent FROM pg_inherits WHERE $7::bool AND inhrelid = ANY ($5::oid[])
        AND (SELECT relkind FROM pg_class WHERE oid = inhparent) = 'p'
    UNION SELECT confrelid FROM pg_constraint WHERE conrelid = ANY ($5::oid[]) AND contype = 'f' AND $8::name[] && (
        ARRAY[conname, (SELECT relname FROM pg_class WHERE oid = conrelid)]
        || ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)))
), dependents(oid, leads_on) AS (
    SELECT unnest($3::oid[]), true
    UNION SELECT next.* FROM dependents, LATERAL (
        SELECT CASE WHEN deptype = 'i' THEN objid ELSE (SELECT p.oid::oid FROM ({place}) p) END,
               classid <> 'pg_constraint'::regclass
        FROM pg_depend o
        WHERE leads_on AND refclassid = ANY ('{pg_class,pg_type,pg_proc}'::regclass[]) AND refobjid = dependents.oid
          AND (deptype IN ('n', 'a') OR deptype = 'i' AND classid = 'pg_type'::regclass) OFFSET 0) next
), children(oid) AS (
    SELECT unnest($2::oid[])
    UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = children.oid)) FROM children
), spaces AS (
    SELECT ARRAY(SELECT oid FROM pg_namespace WHERE nspname = ANY ($4::name[])) AS oids
), related(oid) AS (
    SELECT * FROM (
        SELECT unnest($1::oid[]) UNION SELECT oid FROM at_stake UNION SELECT oid FROM also_locked
        UNION SELECT oid FROM dependents UNION SELECT oid FROM children
        UNION SELECT oid FROM pg_class WHERE $4::name[] <> '{}' AND relnamespace = ANY ((SELECT oids FROM spaces)::oid[])
        UNION SELECT oid FROM pg_proc WHERE $4::name[] <> '{}' AND pronamespace = ANY ((SELECT oids FROM spaces)::oid[])) seeds
    UNION SELECT unnest(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = related.oid
        UNION ALL SELECT refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = related.oid
            AND refclassid = classid AND refobjsubid > 0 AND deptype IN ('a', 'i'))) FROM related
), chosen AS (
    SELECT ARRAY(SELECT oid FROM related) AS oids
)
SELECT class, oid::int8, (oid IN (SELECT oid FROM dependents)) IS TRUE AS is_dependent, at_stake
FROM (
    -- Only a role that may change a table can lock it.
    SELECT 'relation' AS class, oid, CASE WHEN relkind IN ('r', 'p') AND oid IN (SELECT oid FROM at_stake UNION SELECT oid FROM also_locked)
        AND has_table_privilege(oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(relnamespace, 'USAGE')
        THEN json_build_object('oid', oid::int8, 'name', oid::regclass::text, 'is_only_locked', relkind = 'p' OR oid NOT IN (SELECT oid FROM at_stake),
                               'rows', COALESCE({estimated_rows}, 0), 'bytes', GREATEST(relpages, 0)::int8 * 8192) END AS at_stake
    FROM pg_class c WHERE oid = ANY ((SELECT oids FROM chosen)::oid[]) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
    UNION ALL SELECT 'function', oid, NULL FROM pg_proc WHERE oid = ANY ((SELECT oids FROM chosen)::oid[])
    UNION ALL SELECT 'type', oid, NULL FROM pg_type t WHERE oid = ANY ((SELECT oids FROM chosen)::oid[])
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'i' OFFSET 0)
) objects
