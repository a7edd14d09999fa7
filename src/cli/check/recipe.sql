CREATE ROLE {role} LOGIN CONNECTION LIMIT {connections}; -- then give it a password, in psql with: \password {role}
{limits}
-- Run this block again when a masked column appears, also in a new table or partition, or another role makes tables.
DO {quote}
DECLARE
    agent name := '{role}';
    schemas name[] := {schemas};
    rights text[] := '{{{rights}}}';
    owners name[];
    borrowed name[] := '{{}}';
    owner_name name;
    schema_name name;
    item record;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;{optional}

    -- Only an owner can grant, so whoever runs this joins the owners' roles until the end of the block.
    owners := ARRAY(
        SELECT pg_get_userbyid(relowner) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = ANY (schemas) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
          AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
        UNION SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = ANY (schemas)
        UNION SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()
        UNION SELECT current_user
        EXCEPT SELECT 'pg_database_owner');
    FOREACH owner_name IN ARRAY owners LOOP
        CONTINUE WHEN pg_has_role(owner_name, 'USAGE') OR EXISTS (
            SELECT 1 FROM pg_auth_members WHERE pg_get_userbyid(roleid) = owner_name
              AND pg_get_userbyid(member) = current_user{own_grant});
        BEGIN
            EXECUTE format('GRANT %I TO %I', owner_name, current_user);
            borrowed := borrowed || owner_name;
        EXCEPTION WHEN insufficient_privilege OR invalid_grant_operation THEN NULL;
        END;
    END LOOP;

    EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), agent);
    FOREACH schema_name IN ARRAY schemas LOOP
        IF NOT has_schema_privilege(schema_name, 'USAGE') THEN
            RAISE WARNING 'Schema % is left out: run this block as its owner too', schema_name;
            CONTINUE;
        END IF;
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', schema_name, agent);
        -- What the owners make later.
        FOREACH owner_name IN ARRAY owners LOOP
            CONTINUE WHEN NOT pg_has_role(owner_name, 'USAGE');
            EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %I IN SCHEMA %I GRANT %s ON TABLES TO %I',
                owner_name, schema_name, array_to_string(rights, ', '), agent);
            EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %I IN SCHEMA %I GRANT {on_sequences} ON SEQUENCES TO %I',
                owner_name, schema_name, agent);
        END LOOP;

        FOR item IN
            SELECT c.oid, format('%I.%I', nspname, relname) AS name, relkind, relowner, allowed
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            -- Each table or view with masked columns, and its other columns.
            LEFT JOIN (VALUES{masked}
                (NULL, NULL, NULL)) masked(in_schema, relation, allowed) ON in_schema = nspname AND relation = relname
            WHERE nspname = schema_name AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
              AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
        LOOP
            IF NOT pg_has_role(item.relowner, 'USAGE') THEN
                RAISE WARNING '% is left out: run this block as % too', item.name, pg_get_userbyid(item.relowner);
            ELSIF item.relkind = 'S' THEN
                EXECUTE format('GRANT {on_sequences} ON SEQUENCE %s TO %I', item.name, agent);
            ELSIF item.allowed IS NULL THEN
                EXECUTE format('GRANT %s ON %s TO %I', array_to_string(rights, ', '), item.name, agent);
            ELSE
                EXECUTE format('REVOKE ALL ON %s FROM %I', item.name, agent);
                IF item.allowed <> '' THEN
                    EXECUTE format('GRANT %s ON %s TO %I', array_to_string(ARRAY(
                        SELECT CASE WHEN it = 'DELETE' THEN it ELSE format('%s (%s)', it, item.allowed) END
                        FROM unnest(rights) it), ', '), item.name, agent);
                END IF;
                IF has_table_privilege(agent, item.oid, 'SELECT') THEN
                    RAISE WARNING 'The masked columns of % stay readable: revoke SELECT on it from PUBLIC', item.name;
                END IF;
            END IF;
        END LOOP;
    END LOOP;

    FOREACH owner_name IN ARRAY borrowed LOOP
        EXECUTE format('REVOKE %I FROM %I', owner_name, current_user);
    END LOOP;
END {quote};
