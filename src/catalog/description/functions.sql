-- $2: functions. The server has no words for an aggregate.
SELECT p.oid::int8, n.nspname AS schema, proname AS name, prosecdef AS is_definer, k.kind,
       CASE WHEN k.kind = 'a' AND pronargs = 0 THEN '*' ELSE pg_get_function_identity_arguments(p.oid) END AS arguments,
       CASE WHEN k.kind <> 'a' THEN rtrim(pg_get_functiondef(p.oid), E'\n') END AS definition,
       COALESCE((SELECT array_remove(ARRAY[
           'SFUNC = ' || aggtransfn, 'STYPE = ' || aggtranstype::regtype, 'SSPACE = ' || NULLIF(aggtransspace, 0),
           'INITCOND = ' || quote_literal(agginitval), 'FINALFUNC = ' || NULLIF(aggfinalfn::oid, 0)::regproc,
           CASE WHEN aggfinalextra THEN 'FINALFUNC_EXTRA' END,
           'FINALFUNC_MODIFY = ' || CASE NULLIF(aggfinalmodify::text, CASE aggkind WHEN 'n' THEN 'r' ELSE 'w' END) -- since 11
               WHEN 'r' THEN 'READ_ONLY' WHEN 's' THEN 'SHAREABLE' WHEN 'w' THEN 'READ_WRITE' END, -- since 11
           'COMBINEFUNC = ' || NULLIF(aggcombinefn::oid, 0)::regproc, 'SERIALFUNC = ' || NULLIF(aggserialfn::oid, 0)::regproc, -- since 9.6
           'DESERIALFUNC = ' || NULLIF(aggdeserialfn::oid, 0)::regproc, -- since 9.6
           'MSFUNC = ' || NULLIF(aggmtransfn::oid, 0)::regproc,
           'MINVFUNC = ' || NULLIF(aggminvtransfn::oid, 0)::regproc, 'MSTYPE = ' || NULLIF(aggmtranstype, 0)::regtype,
           'MSSPACE = ' || NULLIF(aggmtransspace, 0), 'MINITCOND = ' || quote_literal(aggminitval),
           'MFINALFUNC = ' || NULLIF(aggmfinalfn::oid, 0)::regproc, CASE WHEN aggmfinalextra THEN 'MFINALFUNC_EXTRA' END,
           'MFINALFUNC_MODIFY = ' || CASE NULLIF(aggmfinalmodify::text, CASE aggkind WHEN 'n' THEN 'r' ELSE 'w' END) -- since 11
               WHEN 'r' THEN 'READ_ONLY' WHEN 's' THEN 'SHAREABLE' WHEN 'w' THEN 'READ_WRITE' END, -- since 11
           (SELECT format('SORTOP = OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = aggsortop),
           CASE WHEN aggkind = 'h' THEN 'HYPOTHETICAL' END,
           'PARALLEL = ' || CASE proparallel WHEN 's' THEN 'SAFE' WHEN 'r' THEN 'RESTRICTED' END, -- since 9.6
           NULL], NULL)
           FROM pg_aggregate WHERE aggfnoid = p.oid), '{}') AS properties,
       pg_get_userbyid(proowner) AS owner, proacl::text[] AS acl,
       acldefault('f', proowner)::text[] AS default_acl,
       (SELECT description FROM pg_description WHERE objoid = p.oid AND classoid = p.tableoid) AS comment
FROM pg_proc p
JOIN pg_namespace n ON n.oid = pronamespace
CROSS JOIN LATERAL (SELECT prokind AS kind) k -- since 11
CROSS JOIN LATERAL (SELECT CASE WHEN proisagg THEN 'a' WHEN proiswindow THEN 'w' ELSE 'f' END AS kind) k -- before 11
WHERE p.oid = ANY ($2::oid[])
ORDER BY 2, 3, pronargs, 5
