-- The functions that may read a table, which a plan does not show. Those written in C are taken not to.
SELECT proname AS name, provolatile = 'i' AS is_immutable
FROM pg_proc
WHERE oid >= 16384 AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('internal', 'c'))
  AND (provolatile <> 'i' OR prosrc = '' OR prosrc ~* '\m(from|execute)\M')
