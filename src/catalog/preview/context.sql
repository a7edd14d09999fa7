-- $1: the names of the functions that a statement calls.
SELECT COALESCE(bool_or(provolatile = 'v'), false) AS calls_volatile,
    -- 12 and 13 are the languages internal and c, and 16 is boolean.
    COALESCE(json_agg(json_build_array(proname, prosrc)) FILTER (WHERE prolang NOT IN (12, 13) AND prorettype <> 16),
        '[]') AS function_bodies,
    current_setting('track_counts')::bool AS tracks_counts,
    current_setting('transaction_read_only')::bool AS is_read_only,
    current_setting('transaction_isolation') IN ('repeatable read', 'serializable') AS has_one_snapshot
FROM pg_proc
WHERE proname = ANY ($1::name[]) AND oid >= 16384
