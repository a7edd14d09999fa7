-- $1: relations.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relpersistence = 'u' AS is_unlogged,
       pg_get_userbyid(c.relowner) AS owner, c.relacl::text[] AS acl,
       CASE WHEN c.relacl IS NOT NULL THEN acldefault('r', c.relowner)::text[] END AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0) AS comment,
       NULLIF(c.reloftype, 0)::regtype::text AS of_type,
       ARRAY(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno) AS parents,
       pg_get_expr(c.relpartbound, c.oid) AS partition_bound,
       ARRAY(SELECT attname FROM pg_inherits JOIN pg_depend ON classid = c.tableoid AND objid = inhparent AND deptype = 'i'
             JOIN pg_attribute ON attrelid = objid AND attnum = objsubid WHERE inhrelid = c.oid) AS parent_key,
       CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END AS partition_key,
       (SELECT amname FROM pg_am WHERE oid = c.relam AND (amname <> 'heap' OR c.relkind = 'p')) AS access_method,
       COALESCE(c.reloptions, '{}')
           || ARRAY(SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid) AS options,
       (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace) AS tablespace,
       (SELECT (SELECT srvname FROM pg_foreign_server WHERE oid = ftserver) FROM pg_foreign_table WHERE ftrelid = c.oid) AS server,
       COALESCE((SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = c.oid), '{}') AS foreign_options,
       CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END AS query,
       c.relispopulated AS is_populated, c.relreplident AS replica_identity,
       c.relrowsecurity AS has_row_security, c.relforcerowsecurity AS forces_row_security
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = ANY ($1::oid[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
