-- What PUBLIC may do. GRANT takes no lock, so this walks the catalog. Every relation, function and schema is listed,
-- which tells an old one from one that the transaction created.
SELECT oid::int8, part, name, needs_owner,
       ARRAY(SELECT privilege_type FROM aclexplode(NULLIF(acl, '{}')) WHERE grantee = 0 AND acl IS NOT NULL) AS privileges
FROM (
    SELECT oid, 0 AS part, oid::regclass::text AS name, true AS needs_owner, relacl AS acl
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND oid >= 16384
    UNION ALL
    SELECT attrelid, attnum, format('%s.%I', attrelid::regclass, attname), true, attacl
    FROM pg_attribute WHERE attacl IS NOT NULL AND attrelid >= 16384
    UNION ALL
    SELECT oid, 0, format('function %I', proname), true, COALESCE(proacl, acldefault('f', proowner))
    FROM pg_proc WHERE oid >= 16384
    UNION ALL
    SELECT oid, 0, format('schema %I', nspname), true, nspacl FROM pg_namespace
    UNION ALL
    SELECT oid, 0, 'future objects', false, defaclacl FROM pg_default_acl
    WHERE defaclnamespace <> 0 OR defaclobjtype NOT IN ('f', 'T')
) objects
