-- What PUBLIC and the API roles can reach. It reads only catalogs, so it locks no table of the user's.
WITH RECURSIVE {audience}, entered AS (
    SELECT a.id, a.role, n.oid AS namespace FROM audience a, pg_namespace n
    WHERE n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(a.role, n.oid, 'USAGE')
), granted AS (
    SELECT c.oid AS relation, e.id, e.role, array_remove(ARRAY[
               CASE WHEN has_table_privilege(e.role, c.oid, 'SELECT')
                      OR k.attrelid IS NOT NULL AND has_any_column_privilege(e.role, c.oid, 'SELECT') THEN 'SELECT' END,
               CASE WHEN has_table_privilege(e.role, c.oid, 'INSERT')
                      OR k.attrelid IS NOT NULL AND has_any_column_privilege(e.role, c.oid, 'INSERT') THEN 'INSERT' END,
               CASE WHEN has_table_privilege(e.role, c.oid, 'UPDATE')
                      OR k.attrelid IS NOT NULL AND has_any_column_privilege(e.role, c.oid, 'UPDATE') THEN 'UPDATE' END,
               CASE WHEN has_table_privilege(e.role, c.oid, 'DELETE') THEN 'DELETE' END], NULL) AS commands
    FROM pg_class c JOIN entered e ON e.namespace = c.relnamespace
    -- Asking about every column is slow, and few tables have column grants.
    LEFT JOIN (SELECT DISTINCT attrelid FROM pg_attribute WHERE attacl IS NOT NULL) k ON k.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
), tests AS (
    SELECT polrelid AS relation, polname, polroles, command,
           true
           AND polpermissive -- since 10
           AS permissive,
           -- An expression without columns can be printed without opening its table.
           CASE WHEN strpos(test::text, '{VAR ') > 0 OR strpos(test::text, '{SUBLINK ') > 0 THEN false
                WHEN pg_get_expr(test, 0) = 'true' THEN true
                ELSE pg_get_expr(test, 0) ~ '^\((\d+|true|''\w*''::text) = \1\)$' END AS is_true
    FROM pg_policy
    JOIN (VALUES ('r', 'SELECT'), ('a', 'INSERT'), ('w', 'UPDATE'), ('w', 'CHECK'), ('d', 'DELETE')) k (code, command)
        ON polcmd::text IN (code, '*')
    CROSS JOIN LATERAL (SELECT CASE WHEN command IN ('INSERT', 'CHECK') THEN COALESCE(polwithcheck, polqual)
                                    ELSE polqual END AS test) t
    WHERE test IS NOT NULL
    OFFSET 0 -- So that each is judged once, not once for each role.
), policies AS (
    SELECT relation, polname, a.id, command, permissive, is_true
    FROM tests
    JOIN audience a ON permissive = is_true
                   AND (0 = ANY (polroles)
                        OR EXISTS (SELECT FROM unnest(polroles) named
                                   WHERE CASE WHEN 0 NOT IN (named, a.id) THEN pg_has_role(a.id, named, 'USAGE') END))
), open_policies AS (
    SELECT relation, id, command, polname FROM policies p
    WHERE permissive AND is_true
      AND NOT EXISTS (SELECT FROM policies r WHERE (r.relation, r.id, r.command) = (p.relation, p.id, p.command)
                                               AND NOT r.permissive AND NOT r.is_true)
), views AS (
    SELECT c.oid, c.relkind, c.relowner,
           COALESCE(c.reloptions::text ~* 'security_invoker=(t|y|on|1)', false) AS is_invoker
    FROM pg_class c WHERE c.relkind IN ('v', 'm') AND c.oid >= 16384
), reads AS (
    SELECT DISTINCT v.*, d.refobjid AS source
    FROM views v JOIN pg_rewrite w ON w.ev_class = v.oid
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
                    AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> v.oid
), below AS (
    SELECT oid AS top, source, relowner AS reader, relkind = 'm' AS is_stored FROM reads WHERE NOT is_invoker
    UNION
    SELECT b.top, r.source, r.relowner, b.is_stored OR r.relkind = 'm'
    FROM below b JOIN reads r ON r.oid = b.source WHERE b.is_stored OR NOT r.is_invoker
), definers AS (
    SELECT p.oid, p.proowner, p.prosrc, p.proconfig, p.prorettype, array_agg(e.role::text) AS roles
    FROM pg_proc p JOIN entered e ON e.namespace = p.pronamespace
    WHERE p.prosecdef AND has_function_privilege(e.role, p.oid, 'EXECUTE')
      AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
    GROUP BY 1, 2, 3, 4, 5
), bypasses AS (
    SELECT is_function, object, array_agg(DISTINCT t.oid::regclass::text) AS tables
    FROM (SELECT false, top, source, reader, is_stored FROM below
          UNION ALL
          SELECT true, f.oid, c.oid, f.proowner, false
          FROM definers f CROSS JOIN regexp_split_to_table(lower(f.prosrc), '\W+') word
          JOIN pg_class c ON lower(c.relname) = word AND c.relrowsecurity
          UNION ALL
          SELECT true, f.oid, d.refobjid, f.proowner, false
          FROM definers f JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = f.oid
                                          AND d.refclassid = 'pg_class'::regclass
         ) u (is_function, object, source, reader, is_stored)
    JOIN pg_class t ON t.oid = source AND t.relrowsecurity
    JOIN pg_roles o ON o.oid = reader
    WHERE is_stored OR o.rolsuper OR o.rolbypassrls
       OR (NOT t.relforcerowsecurity AND pg_has_role(reader, t.relowner, 'USAGE'))
    GROUP BY 1, 2
), reached AS (
    SELECT relation, array_agg(DISTINCT role::text) AS roles, array_agg(DISTINCT command) AS commands
    FROM granted, unnest(commands) command GROUP BY 1
), text_types AS (
    SELECT t.oid FROM pg_type t LEFT JOIN pg_type e ON e.oid = GREATEST(t.typelem, t.typbasetype)
    WHERE 'S' IN (e.typcategory, t.typcategory) OR COALESCE(e.typname, t.typname) IN ('bytea', 'json', 'jsonb', 'uuid')
), readable AS (
    SELECT g.relation, array_agg(g.role::text) AS roles
    FROM granted g JOIN pg_class c ON c.oid = g.relation
    WHERE 'SELECT' = ANY (g.commands) AND c.oid NOT IN (SELECT oid FROM views WHERE is_invoker)
      AND (NOT c.relrowsecurity
           OR (g.relation, g.id) IN (SELECT relation, id FROM open_policies WHERE command = 'SELECT'))
    GROUP BY 1
), exposures AS (
    SELECT CASE WHEN c.oid IN (SELECT polrelid FROM pg_policy) THEN 'idle_policies' ELSE 'open_table' END AS kind,
           c.oid::regclass::text AS object, r.roles, r.commands, '{}'::text[] AS names, NULL::json AS columns
    FROM pg_class c LEFT JOIN reached r ON r.relation = c.oid
    WHERE c.relkind IN ('r', 'p') AND NOT c.relrowsecurity
      AND (r.relation IS NOT NULL OR c.oid IN (SELECT polrelid FROM pg_policy))
    UNION ALL
    SELECT 'true_policy', c.oid::regclass::text, array_agg(DISTINCT g.role::text), array_agg(DISTINCT p.command),
           ARRAY[quote_ident(p.polname)], NULL
    FROM open_policies p JOIN granted g ON (g.relation, g.id) = (p.relation, p.id) AND p.command = ANY (g.commands)
    JOIN pg_class c ON c.oid = p.relation AND c.relrowsecurity
    GROUP BY c.oid, p.polname
    UNION ALL
    SELECT 'true_check', c.oid::regclass::text, array_agg(DISTINCT g.role::text), '{UPDATE}', ARRAY[quote_ident(p.polname)], NULL
    FROM open_policies p JOIN granted g ON (g.relation, g.id) = (p.relation, p.id) AND 'UPDATE' = ANY (g.commands)
    JOIN pg_class c ON c.oid = p.relation AND c.relrowsecurity
    WHERE p.command = 'CHECK' AND (p.relation, p.id) NOT IN (SELECT relation, id FROM open_policies WHERE command = 'UPDATE')
    GROUP BY c.oid, p.polname
    UNION ALL
    -- Printing a policy would lock its table. In its tree a text is a list of bytes, and these spell user_metadata.
    SELECT 'own_claims', polrelid::regclass::text, r.roles, r.commands, ARRAY[quote_ident(polname)], NULL
    FROM pg_policy JOIN reached r ON r.relation = polrelid
    WHERE concat(polqual, polwithcheck) ~ ' 117 115 101 114 95 109 101 116 97 100 97 116 97 '
    UNION ALL
    SELECT 'truncate', c.oid::regclass::text, array_agg(e.role::text), '{TRUNCATE}', '{}', NULL
    FROM pg_class c JOIN entered e ON e.namespace = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND has_table_privilege(e.role, c.oid, 'TRUNCATE')
      AND c.oid IN (SELECT relation FROM granted)
      -- A table that is open anyway has its own finding.
      AND (c.relrowsecurity OR c.oid NOT IN (SELECT relation FROM reached))
    GROUP BY c.oid
    UNION ALL
    SELECT 'foreign_table', c.oid::regclass::text, r.roles, r.commands, '{}', NULL
    FROM pg_class c JOIN reached r ON r.relation = c.oid WHERE c.relkind = 'f'
    UNION ALL
    -- Supabase's list of users. With row security, it is among the bypasses.
    SELECT 'user_list', b.top::regclass::text, r.roles, r.commands, '{}', NULL
    FROM (SELECT DISTINCT top, source FROM below) b JOIN reached r ON r.relation = b.top
    JOIN pg_class t ON t.oid = b.source AND t.relname = 'users' AND NOT t.relrowsecurity
    JOIN pg_namespace n ON n.oid = t.relnamespace AND n.nspname = 'auth'
    UNION ALL
    SELECT CASE v.relkind WHEN 'v' THEN 'view' ELSE 'stored_view' END, v.oid::regclass::text, r.roles, r.commands, b.tables, NULL
    FROM bypasses b JOIN views v ON v.oid = b.object AND NOT b.is_function JOIN reached r ON r.relation = v.oid
    WHERE v.relkind = 'v' OR 'SELECT' = ANY (r.commands)
    UNION ALL
    SELECT 'definer', f.oid::regprocedure::text, f.roles, '{EXECUTE}', b.tables, NULL
    FROM bypasses b JOIN definers f ON f.oid = b.object AND b.is_function
    WHERE f.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
    UNION ALL
    SELECT 'mutable_path', oid::regprocedure::text, roles, '{EXECUTE}', '{}', NULL
    FROM definers WHERE NOT EXISTS (SELECT FROM unnest(proconfig) setting WHERE setting ~ '^search_path=')
    UNION ALL
    SELECT 'credentials', c.oid::regclass::text, r.roles, '{SELECT}', ARRAY[n.nspname::text, c.relname::text],
           (SELECT json_object_agg(attname, atttypid = ANY (ARRAY(SELECT oid FROM text_types)))
            FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
              AND (has_column_privilege(r.roles[1]::name, c.oid, attnum, 'SELECT')
                   OR EXISTS (SELECT FROM unnest(r.roles) role
                              WHERE has_column_privilege(role::name, c.oid, attnum, 'SELECT'))))
    FROM readable r JOIN pg_class c ON c.oid = r.relation JOIN pg_namespace n ON n.oid = c.relnamespace
)
-- Only the first few of thousands that are alike get shown, so the last of those stands for the rest.
SELECT kind, object, roles, commands, names, columns,
       CASE WHEN place = 25 AND kind <> 'credentials' THEN alike - place ELSE 0 END AS left_out
FROM (SELECT *, row_number() OVER (same ORDER BY object COLLATE "C") AS place, count(*) OVER same AS alike
      FROM exposures WINDOW same AS (PARTITION BY kind, commands)) ranked
WHERE place <= 25 OR kind = 'credentials'
