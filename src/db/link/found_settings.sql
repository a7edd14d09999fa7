-- What has been SET on this backend. PostgreSQL does not list custom settings such as app.tenant, so we take those
-- that a function's source could change.
SELECT name, setting AS value, false AS custom
FROM pg_settings
WHERE source = 'session' AND name NOT LIKE 'transaction%' AND name <> 'search_path'
UNION -- since 9.6
SELECT found[1], COALESCE(current_setting(found[1], true), ''), true -- since 9.6
FROM pg_proc, regexp_matches(prosrc, '(?:set_config\s*\(\s*''+|\mset\s+(?:session\s+)?)(\w+(?:\.\w+)+)', 'gi') found -- since 9.6
WHERE oid >= 16384 -- since 9.6
