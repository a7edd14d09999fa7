-- $1: relations. $4: whether it is for display, which needs none of the catalogs that a host may withhold.
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relpersistence = 'u' AS is_unlogged,
       pg_get_userbyid(c.relowner) AS owner, c.relacl::text[] AS acl,
       acldefault('r', c.relowner)::text[] AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0) AS comment,
       NULLIF(c.reloftype, 0)::regtype::text AS of_type,
       ARRAY(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno) AS parents,
       pg_get_expr(c.relpartbound, c.oid) AS partition_bound, -- since 10
       ARRAY(SELECT attname FROM pg_inherits JOIN pg_depend ON classid = c.tableoid AND objid = inhparent AND deptype = 'i'
             JOIN pg_attribute ON attrelid = objid AND attnum = objsubid WHERE inhrelid = c.oid) AS parent_key,
       CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END AS partition_key, -- since 10
       CASE WHEN NOT $4::bool THEN (SELECT amname FROM pg_am WHERE oid = c.relam AND (amname <> 'heap' OR c.relkind = 'p')) END AS access_method,
       COALESCE(c.reloptions, '{}')
           || ARRAY(SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid) AS options,
       CASE WHEN NOT $4::bool THEN (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace) END AS tablespace,
       CASE WHEN NOT $4::bool THEN
           (SELECT (SELECT srvname FROM pg_foreign_server WHERE oid = ftserver) FROM pg_foreign_table WHERE ftrelid = c.oid)
       END AS server,
       COALESCE(CASE WHEN NOT $4::bool THEN (SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = c.oid) END, '{}') AS foreign_options,
       c.relispopulated AS is_populated, c.relreplident AS replica_identity, -- since 9.4
       c.relrowsecurity AS has_row_security, c.relforcerowsecurity AS forces_row_security, -- since 9.5
       CASE WHEN NOT $4::bool AND c.relkind IN ('r', 'p') THEN {managed_by} END AS managed_by,
       CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, $4::bool) END AS query
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = ANY ($1::oid[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
