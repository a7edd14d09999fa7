-- $1: the custom settings that the call's text sets. $2: the functions that it calls. $3: whether it runs any code.
-- The settings are those that decide how a row prints, who sees it, and what acts on it. The role comes last.
SELECT txid_current() AS transaction, pg_backend_pid() AS pid,
    (SELECT oid::int8 FROM pg_database WHERE datname = current_database()) AS database_oid,
    ARRAY(SELECT ARRAY[name, current_setting(name)]
        FROM unnest('{session_replication_role,TimeZone,IntervalStyle,bytea_output,lc_monetary}'::text[]) name)
    || ARRAY(SELECT ARRAY[name, current_setting(name, true)] FROM ( -- since 9.6
            SELECT unnest($1::text[]) UNION -- since 9.6
            SELECT found[1] FROM pg_proc, regexp_matches(prosrc, '(\w+(?:\.\w+)+)', 'g') found -- since 9.6
            WHERE proname = ANY ($2::name[]) AND prosrc ~* 'set_config|set\s+local' -- since 9.6
        ) custom(name) WHERE current_setting(name, true) <> '') -- since 9.6
    || ARRAY[['role', current_setting('role')]] AS settings,
    ARRAY(SELECT proname FROM pg_proc WHERE oid >= 16384
        AND (proconfig::text LIKE '%track_counts%' OR $3::bool AND prosrc LIKE '%track_counts%')) AS functions_that_stop_counting
