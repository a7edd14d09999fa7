-- $1: a relation. pg_stats hides what row security or grants keep from this role.
SELECT s.attname AS name, s.n_distinct
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_stats s ON (s.schemaname, s.tablename, s.inherited) = (n.nspname, c.relname, c.relhassubclass)
WHERE c.oid = $1::oid AND s.n_distinct <> 0
