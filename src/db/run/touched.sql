-- The relations in `locked`, which is defined ahead of this, with their ancestors and what their stored rows came from.
-- It runs under the caller's search path and planner settings: every name and operator is
-- qualified, and each lookup is a subquery by key, which needs no kind of join.
-- Each LIMIT cuts nothing, but the planner takes it to keep a tenth. At its own estimate it would compile the statement.
reached(relation, parents, sources) AS (
  SELECT NULL::pg_catalog.oid, ARRAY(TABLE locked), '{}'::pg_catalog.oid[]
  UNION
  SELECT next.relation,
    ARRAY(SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid OPERATOR(pg_catalog.=) next.relation),
    ARRAY(
      SELECT refobjid FROM pg_catalog.pg_depend
      WHERE classid OPERATOR(pg_catalog.=) '2618' AND refclassid OPERATOR(pg_catalog.=) '1259'
        AND objid OPERATOR(pg_catalog.=) (
          SELECT oid FROM pg_catalog.pg_rewrite
          WHERE ev_class OPERATOR(pg_catalog.=) next.relation AND rulename OPERATOR(pg_catalog.=) '_RETURN'))
  FROM (SELECT pg_catalog.unnest(pg_catalog.array_cat(parents, sources)) AS relation FROM reached
        LIMIT (SELECT NULL::pg_catalog.int8)) next
)
SELECT (
  SELECT pg_catalog.json_build_object(
    'oid', c.oid::pg_catalog.int8,
    'schema', (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid OPERATOR(pg_catalog.=) c.relnamespace),
    'name', c.relname,
    'kind', c.relkind,
    'parents', parents::pg_catalog.int8[],
    'sources', sources::pg_catalog.int8[],
    'calls_function', c.relkind OPERATOR(pg_catalog.=) ANY ('{v,m}') AND EXISTS (
      SELECT FROM pg_catalog.pg_depend
      WHERE classid OPERATOR(pg_catalog.=) '2618' AND refclassid OPERATOR(pg_catalog.=) '1255'
        AND objid OPERATOR(pg_catalog.=) (
          SELECT oid FROM pg_catalog.pg_rewrite
          WHERE ev_class OPERATOR(pg_catalog.=) c.oid AND rulename OPERATOR(pg_catalog.=) '_RETURN')),
    'constants', CASE WHEN c.relkind OPERATOR(pg_catalog.=) ANY ('{v,m}') AND c.oid OPERATOR(pg_catalog.>=) '16384' THEN (
      SELECT pg_catalog.regexp_replace(ev_action::pg_catalog.text, '(?:^|])[^[]*', '', 'g') FROM pg_catalog.pg_rewrite
      WHERE ev_class OPERATOR(pg_catalog.=) c.oid AND rulename OPERATOR(pg_catalog.=) '_RETURN') END,
    'columns', ARRAY(
      SELECT pg_catalog.json_build_array(attnum, attname, atttypid::pg_catalog.int8,
        (SELECT typcategory FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) atttypid), {formula},
        CASE WHEN atttypid OPERATOR(pg_catalog.>=) '16384' THEN (
          SELECT ARRAY(
            SELECT pg_catalog.json_build_array(f.attnum, f.attname, f.atttypid::pg_catalog.int8,
              (SELECT typcategory FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) f.atttypid), NULL, NULL)
            FROM pg_catalog.pg_attribute f WHERE f.attrelid OPERATOR(pg_catalog.=) typrelid AND NOT f.attisdropped
            LIMIT (SELECT NULL::pg_catalog.int8))
          FROM pg_catalog.pg_type
          WHERE typrelid OPERATOR(pg_catalog.<>) '0' AND oid OPERATOR(pg_catalog.=) (
            SELECT GREATEST(typelem, typbasetype, CASE WHEN typrelid OPERATOR(pg_catalog.<>) '0' THEN oid END)
            FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) atttypid)) END)
      FROM pg_catalog.pg_attribute
      WHERE attrelid OPERATOR(pg_catalog.=) c.oid AND attnum OPERATOR(pg_catalog.>) '0' AND NOT attisdropped
      LIMIT (SELECT NULL::pg_catalog.int8)),
    'security', CASE WHEN c.relrowsecurity AND c.oid OPERATOR(pg_catalog.=) ANY (ARRAY(TABLE locked))
    THEN pg_catalog.json_build_object(
      'is_visible', pg_catalog.pg_table_is_visible(c.oid),
      'policies_bind_us', pg_catalog.row_security_active(c.oid),
      'parent_was_read', parents OPERATOR(pg_catalog.&&) ARRAY(TABLE locked),
      -- A view reads its tables as its owner, unless it is a security_invoker.
      'policies_bind_views', ARRAY(
        SELECT (
          SELECT CASE
            WHEN v.reloptions::pg_catalog.text OPERATOR(pg_catalog.~*) 'security_invoker=(t|on|y|1)'
              THEN pg_catalog.row_security_active(c.oid)
            ELSE (c.relforcerowsecurity OR NOT pg_catalog.pg_has_role(v.relowner, c.relowner, 'USAGE')) AND NOT {owner_bypasses}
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
    ) END
  )::pg_catalog.text
  FROM pg_catalog.pg_class c
  WHERE c.oid OPERATOR(pg_catalog.=) reached.relation AND c.relkind OPERATOR(pg_catalog.=) ANY ('{r,p,f,v,m}')
) AS facts
FROM (TABLE reached LIMIT (SELECT NULL::pg_catalog.int8)) reached
