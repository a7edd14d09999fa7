-- The invalid indexes of a table, of an index's table, or of every table in the schema $1.
WITH RECURSIVE family(oid) AS (
    SELECT COALESCE((SELECT indrelid FROM pg_index WHERE indexrelid = named), named) FROM unnest($relations) named
    UNION
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE $1 <> '' AND nspname = $1 AND relkind IN ('r', 'm')
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), busy AS (
    -- A concurrent build holds this lock from start to end. Autovacuum, which has no user, builds nothing.
    SELECT l.relation, l.pid, l.granted FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE l.locktype = 'relation' AND l.mode = 'ShareUpdateExclusiveLock' AND l.pid <> pg_backend_pid()
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND l.relation IN (SELECT oid FROM family)
      AND (a.pid IS NULL OR a.usesysid IS NOT NULL AND a.query NOT LIKE 'autovacuum:%')
)
SELECT EXISTS (SELECT FROM busy) AS is_busy,
       ARRAY(SELECT row_to_json(found) FROM (
           SELECT c.oid::int8, c.oid::regclass::text AS name, c.relname AS bare_name,
                  EXISTS (SELECT FROM busy WHERE relation = t.oid AND granted) AS may_be_building
           FROM family JOIN pg_class t ON t.oid = family.oid
           JOIN pg_index i ON i.indrelid IN (t.oid, t.reltoastrelid) JOIN pg_class c ON c.oid = i.indexrelid
           -- A partitioned index is invalid by design until each partition has its own.
           WHERE NOT i.indisvalid AND c.relkind = 'i' ORDER BY c.oid
       ) found) AS indexes
