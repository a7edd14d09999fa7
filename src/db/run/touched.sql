-- The relations that this transaction has read, from its own locks, so the cost does not grow with the catalog.
-- It shares a statement with the caller's, and so the search path and planner settings: every name and operator is
-- qualified, and each lookup is a subquery by key, which needs no kind of join.
WITH locked AS (
  SELECT relation FROM pg_catalog.pg_lock_status()
  WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND mode OPERATOR(pg_catalog.=) 'AccessShareLock'
    AND relation OPERATOR(pg_catalog.>=) '16384'
)
SELECT (
  SELECT pg_catalog.json_build_object(
    'schema', c.relnamespace::pg_catalog.regnamespace,
    'name', c.relname,
    'is_visible', pg_catalog.pg_table_is_visible(c.oid),
    'policies_bind_us', pg_catalog.row_security_active(c.oid),
    'parent_was_read', ARRAY(SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid OPERATOR(pg_catalog.=) c.oid)
      OPERATOR(pg_catalog.&&) ARRAY(TABLE locked),
    -- A view reads its tables as its owner, unless it is a security_invoker.
    'policies_bind_views', ARRAY(
      SELECT (
        SELECT CASE
          WHEN v.reloptions::pg_catalog.text OPERATOR(pg_catalog.~*) 'security_invoker=(t|on|y|1)'
            THEN pg_catalog.row_security_active(c.oid)
          ELSE (c.relforcerowsecurity OR NOT pg_catalog.pg_has_role(v.relowner, c.relowner, 'USAGE')) AND NOT (
            SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE oid OPERATOR(pg_catalog.=) v.relowner)
        END
        FROM pg_catalog.pg_class v
        WHERE v.oid OPERATOR(pg_catalog.=) (
            SELECT ev_class FROM pg_catalog.pg_rewrite WHERE oid OPERATOR(pg_catalog.=) d.objid)
          AND v.relkind OPERATOR(pg_catalog.=) 'v' AND v.oid OPERATOR(pg_catalog.=) ANY (ARRAY(TABLE locked))
      )
      FROM pg_catalog.pg_depend d
      WHERE d.refclassid OPERATOR(pg_catalog.=) c.tableoid AND d.refobjid OPERATOR(pg_catalog.=) c.oid
        AND d.classid OPERATOR(pg_catalog.=) 'pg_catalog.pg_rewrite'::pg_catalog.regclass::pg_catalog.oid
    )
  )::pg_catalog.text
  FROM pg_catalog.pg_class c
  WHERE c.oid OPERATOR(pg_catalog.=) locked.relation AND c.relrowsecurity
) AS facts
FROM locked
