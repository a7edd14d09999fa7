-- $1, $2: the names and values that were SET when the backend was lent to us. Anything else that is SET now is ours,
-- and NULL resets it.
SELECT set_config(name, ($2::text[])[found.at], false)
FROM pg_settings
LEFT JOIN generate_subscripts($1::text[], 1) found(at) ON ($1::text[])[found.at] = name
WHERE (source = 'session' OR found.at IS NOT NULL) AND setting IS DISTINCT FROM ($2::text[])[found.at]
  AND name NOT LIKE 'transaction%' AND name <> 'search_path'
  AND (context = 'user' OR current_setting('is_superuser')::bool)
