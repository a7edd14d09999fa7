-- $1: the names of the functions that a statement calls. The settings are those that decide how a row prints, and
-- who and what acts on it.
SELECT COALESCE(bool_or(provolatile = 'v'), false) AS calls_volatile,
       COALESCE(bool_or(prosrc ~* 'setval'), false) AS calls_setval,
       current_setting('track_counts')::bool AS tracks_counts,
       ARRAY(SELECT ARRAY[name, current_setting(name)]
             FROM unnest('{role,session_replication_role,TimeZone,DateStyle,IntervalStyle,extra_float_digits,'
                         'bytea_output,lc_monetary}'::text[]) name) AS settings
FROM pg_proc
WHERE proname = ANY ($1::name[]) AND oid >= 16384
