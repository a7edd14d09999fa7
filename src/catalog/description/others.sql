-- $1: a schema, or '' for all. Every other kind of object. One with no definition is known only by name.
-- Oids from 16384 are users'. Columns that some versions lack are read through to_jsonb.
WITH objects (class, oid, namespace, owner, acl, acl_kind, definition) AS (
    SELECT tableoid, oid, oid, nspowner, nspacl, 'n'::text, ''::text FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
    UNION ALL SELECT tableoid, oid, extnamespace, NULL, NULL, NULL, 'SCHEMA ' || extnamespace::regnamespace FROM pg_extension
    UNION ALL SELECT tableoid, oid, collnamespace, collowner, NULL, NULL, concat_ws(', ',
        'PROVIDER = ' || CASE to_jsonb(c) ->> 'collprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
        'LOCALE = ' || quote_literal(COALESCE(to_jsonb(c) ->> 'colllocale', to_jsonb(c) ->> 'colliculocale', collcollate::text)),
        CASE WHEN collctype <> collcollate THEN 'LC_CTYPE = ' || quote_literal(collctype) END,
        'RULES = ' || quote_literal(to_jsonb(c) ->> 'collicurules'),
        CASE WHEN to_jsonb(c) ->> 'collisdeterministic' = 'false' THEN 'DETERMINISTIC = false' END) FROM pg_collation c WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, 0, NULL, NULL, NULL,
        CASE castmethod WHEN 'f' THEN 'WITH FUNCTION ' || castfunc::regprocedure WHEN 'i' THEN 'WITH INOUT' ELSE 'WITHOUT FUNCTION' END
        || CASE castcontext WHEN 'a' THEN ' AS ASSIGNMENT' WHEN 'i' THEN ' AS IMPLICIT' ELSE '' END FROM pg_cast WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, oprnamespace, oprowner, NULL, NULL, concat_ws(', ',
        'LEFTARG = ' || NULLIF(oprleft, 0)::regtype, 'RIGHTARG = ' || NULLIF(oprright, 0)::regtype, 'FUNCTION = ' || NULLIF(oprcode::oid, 0)::regproc,
        (SELECT format('COMMUTATOR = OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = o.oprcom),
        (SELECT format('NEGATOR = OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = o.oprnegate),
        'RESTRICT = ' || NULLIF(oprrest::oid, 0)::regproc, 'JOIN = ' || NULLIF(oprjoin::oid, 0)::regproc,
        CASE WHEN oprcanhash THEN 'HASHES' END, CASE WHEN oprcanmerge THEN 'MERGES' END) FROM pg_operator o WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, connamespace, conowner, NULL, NULL, format('%sFOR %L TO %L FROM %s',
        CASE WHEN condefault THEN 'DEFAULT ' END, pg_encoding_to_char(conforencoding), pg_encoding_to_char(contoencoding), conproc)
        FROM pg_conversion WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, 0, evtowner, NULL, NULL, concat_ws(' ', 'ON', evtevent,
        (SELECT 'WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) tag),
        'EXECUTE FUNCTION', evtfoid::regprocedure,
        CASE evtenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' END) FROM pg_event_trigger
    UNION ALL SELECT tableoid, oid, 0, fdwowner, fdwacl, 'F', concat_ws(' ',
        'HANDLER ' || NULLIF(fdwhandler, 0)::regproc, 'VALIDATOR ' || NULLIF(fdwvalidator, 0)::regproc,
        (SELECT 'OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ' ORDER BY option_name COLLATE "C") || ')'
         FROM pg_options_to_table(fdwoptions))) FROM pg_foreign_data_wrapper
    UNION ALL SELECT tableoid, oid, 0, srvowner, srvacl, 'S', concat_ws(' ',
        'TYPE ' || quote_literal(srvtype), 'VERSION ' || quote_literal(srvversion),
        (SELECT format('FOREIGN DATA WRAPPER %I', fdwname) FROM pg_foreign_data_wrapper WHERE oid = srvfdw),
        (SELECT 'OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ' ORDER BY option_name COLLATE "C") || ')'
         FROM pg_options_to_table(srvoptions))) FROM pg_foreign_server
    UNION ALL SELECT tableoid, oid, 0, pubowner, NULL, NULL, concat(CASE WHEN puballtables THEN 'FOR ALL TABLES ' END, -- since 10
        'WITH (publish = ', quote_literal(concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END, -- since 10
            CASE WHEN pubtruncate THEN 'truncate' END, -- since 11
            CASE WHEN pubdelete THEN 'delete' END)), -- since 10
        CASE WHEN pubviaroot THEN ', publish_via_partition_root = true' END, -- since 13
        CASE WHEN pubgencols = 's' THEN ', publish_generated_columns = stored' END, -- since 18
        ')') FROM pg_publication -- since 10
    UNION ALL SELECT tableoid, oid, (SELECT relnamespace FROM pg_class WHERE oid = prrelid), NULL, NULL, NULL, concat_ws(' ', NULL -- since 10
        , (SELECT '(' || string_agg(quote_ident(attname), ', ' ORDER BY attname) || ')' FROM pg_attribute -- since 15
           WHERE attrelid = prrelid AND attnum = ANY (prattrs)), 'WHERE (' || pg_get_expr(prqual, prrelid) || ')' -- since 15
        ) FROM pg_publication_rel -- since 10
    UNION ALL SELECT tableoid, oid, pnnspid, NULL, NULL, NULL, '' FROM pg_publication_namespace -- since 15
    UNION ALL SELECT tableoid, oid, dictnamespace, dictowner, NULL, NULL, concat_ws(', ',
        'TEMPLATE = ' || (pg_identify_object('pg_ts_template'::regclass, dicttemplate, 0)).identity, dictinitoption)
        FROM pg_ts_dict WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, cfgnamespace, cfgowner, NULL, NULL, concat_ws(E'\n',
        'PARSER = ' || (pg_identify_object('pg_ts_parser'::regclass, cfgparser, 0)).identity,
        (SELECT string_agg(format('FOR %I WITH %s', alias, dictionaries), E'\n' ORDER BY tokid)
         FROM ts_token_type(cfgparser), LATERAL (SELECT string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno) AS dictionaries
             FROM pg_ts_config_map WHERE mapcfg = c.oid AND maptokentype = tokid) m WHERE dictionaries IS NOT NULL))
        FROM pg_ts_config c WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, 0, NULL, NULL, NULL, 'HANDLER ' || amhandler FROM pg_am WHERE oid >= 16384 -- since 9.6
    UNION ALL SELECT tableoid, oid, 0, lanowner, lanacl, 'l', NULL FROM pg_language WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, opcnamespace, opcowner, NULL, NULL, NULL FROM pg_opclass WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, opfnamespace, opfowner, NULL, NULL, NULL FROM pg_opfamily WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, prsnamespace, NULL, NULL, NULL, NULL FROM pg_ts_parser WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, tmplnamespace, NULL, NULL, NULL, NULL FROM pg_ts_template WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, 0, NULL, NULL, NULL, NULL FROM pg_transform
    UNION ALL SELECT 'pg_user_mapping'::regclass::oid, umid, 0, NULL, NULL, NULL, NULL FROM pg_user_mappings
    -- What people add to an extension's tables.
    UNION ALL SELECT t.tableoid, t.oid, relnamespace, NULL, NULL, NULL, pg_get_triggerdef(t.oid) || CASE tgenabled
            WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' WHEN 'A' THEN ' ENABLE ALWAYS' ELSE '' END
        FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE NOT tgisinternal AND c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
    UNION ALL SELECT p.tableoid, p.oid, relnamespace, NULL, NULL, NULL, concat_ws(' ',
        CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END, -- since 10
        'FOR ' || CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' END,
        (SELECT 'TO ' || string_agg(role::regrole::text, ', ' ORDER BY pg_get_userbyid(role)) FROM unnest(polroles) role WHERE role <> 0),
        'USING ' || pg_get_expr(polqual, polrelid), 'WITH CHECK ' || pg_get_expr(polwithcheck, polrelid))
        FROM pg_policy p JOIN pg_class c ON c.oid = polrelid
        WHERE c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
), given (class, oid, namespace, acl, default_acl) AS (
    SELECT tableoid, oid, pronamespace, proacl, acldefault('f', proowner) FROM pg_proc WHERE proacl IS NOT NULL
    UNION ALL SELECT tableoid, oid, relnamespace, relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)
    FROM pg_class WHERE relacl IS NOT NULL
), everything AS (
    SELECT o.class AS catalog, o.oid AS id, it.type AS kind, it.identity AS name, o.namespace, o.definition,
           CASE WHEN o.owner IS NOT NULL THEN json_build_object('owner', pg_get_userbyid(o.owner), 'acl', o.acl::text[],
               'default_acl', acldefault(o.acl_kind::"char", o.owner)::text[]) END AS ownership,
           d.description AS comment, e.extversion AS version,
           array_remove(ARRAY[
               CASE WHEN e.extversion = a.default_version THEN 'version' END, CASE WHEN d.description = a.comment THEN 'comment' END,
               CASE WHEN o.class = 'pg_namespace'::regclass AND it.identity = 'public' THEN CASE
                   WHEN o.owner = 10 THEN 'owner' -- before 15
                   WHEN pg_get_userbyid(o.owner) = 'pg_database_owner' THEN 'owner' -- since 15
               END END,
               CASE WHEN o.class = 'pg_namespace'::regclass AND it.identity = 'public' AND ARRAY(
                   SELECT privilege_type FROM aclexplode(o.acl) WHERE grantee = 0 ORDER BY 1)
                   = '{CREATE,USAGE}' -- before 15
                   = '{USAGE}' -- since 15
               THEN 'privileges of PUBLIC' END], NULL) AS stock
    FROM (SELECT * FROM objects o WHERE NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = o.class AND objid = o.oid AND deptype IN ('e', 'i')) OFFSET 0) o
    CROSS JOIN pg_identify_object(o.class, o.oid, 0) it
    LEFT JOIN pg_description d ON d.classoid = o.class AND d.objoid = o.oid
    LEFT JOIN pg_extension e ON e.tableoid = o.class AND e.oid = o.oid
    LEFT JOIN pg_available_extensions() a ON a.name = e.extname
    UNION ALL
    -- Privileges on the system's and extensions' objects, where they are no longer as installed.
    SELECT 0, 0, 'privileges on', (SELECT type || ' ' || identity FROM pg_identify_object(g.class, g.oid, 0)), g.namespace,
           concat_ws('; ',
               (SELECT 'granted ' || string_agg(item::text, ', ' ORDER BY item::text COLLATE "C") FROM unnest(g.acl) item WHERE NOT item = ANY (installed)),
               (SELECT 'revoked ' || string_agg(item::text, ', ' ORDER BY item::text COLLATE "C") FROM unnest(installed) item WHERE NOT item = ANY (g.acl))),
           NULL, NULL, NULL, '{}'
    FROM given g
    LEFT JOIN pg_init_privs i ON i.classoid = g.class AND i.objoid = g.oid AND i.objsubid = 0 -- since 9.6
    CROSS JOIN COALESCE(i.initprivs, g.default_acl) installed -- since 9.6
    CROSS JOIN COALESCE(g.default_acl) installed -- before 9.6
    WHERE NOT (g.acl @> installed AND installed @> g.acl) AND (g.namespace = 'pg_catalog'::regnamespace
        OR EXISTS (SELECT FROM pg_depend WHERE classid = g.class AND objid = g.oid AND deptype = 'e'))
    UNION ALL
    SELECT 0, 0, 'security label', format('for %I on %s %s', provider, it.type, it.identity), (SELECT oid FROM pg_namespace WHERE quote_ident(nspname) = it.schema),
           quote_literal(label), NULL, NULL, NULL, '{}'
    FROM pg_seclabel, pg_identify_object(classoid, objoid, objsubid) it
    UNION ALL SELECT 0, 0, 'subscription', quote_ident(subname), 0, NULL, NULL, NULL, NULL, '{}' FROM pg_subscription -- since 10
    WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()) -- since 10
)
SELECT kind, name, nspname AS schema, definition, ownership, comment, version, stock, ARRAY[catalog, id]::int8[] AS id,
       ARRAY(SELECT json_build_object('is_needed', o.is_needed, 'id', ARRAY[o.classid, o.objid]::int8[], 'place',
                 (SELECT json_build_object('class', p.class, 'oid', p.oid::int8, 'kind', p.kind, 'name', p.name) FROM ({place}) p))
             FROM (SELECT true AS is_needed, refclassid AS classid, refobjid AS objid, refobjsubid AS objsubid
                   FROM pg_depend WHERE classid = catalog AND objid = id
                   -- An operator class or family needs what its members need.
                   UNION ALL SELECT true, d.refclassid, d.refobjid, d.refobjsubid
                   FROM pg_depend m, LATERAL (SELECT * FROM pg_depend WHERE classid = m.classid AND objid = m.objid OFFSET 0) d
                   WHERE e.kind IN ('operator class', 'operator family') AND m.refclassid = catalog AND m.refobjid = id
                     AND m.classid = ANY ('{pg_amop,pg_amproc}'::regclass[])
                   UNION ALL SELECT false, classid, objid, objsubid FROM pg_depend
                   WHERE e.kind NOT IN ('schema', 'extension', 'collation', 'language', 'access method', 'server')
                     AND refclassid = catalog AND refobjid = id) o
             WHERE o.objid >= 16384) AS links
FROM everything e LEFT JOIN pg_namespace n ON n.oid = namespace
WHERE $1 IN ('', nspname::text)
