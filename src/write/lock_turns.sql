-- Autovacuum gives way only to a session that has waited for deadlock_timeout, so if it has one of the tables $1, or a
-- child of one, this turn is that long. Its workers are the processes of this database that have no role.
SELECT set_config('lock_timeout', (setting::int + 300)::text, true)
FROM pg_settings
WHERE name = 'deadlock_timeout' AND setting::int <= 2000 AND EXISTS (
    SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid) JOIN pg_class c ON c.oid = l.relation
    WHERE l.granted AND l.mode = 'ShareUpdateExclusiveLock' AND a.datname = current_database()
      AND a.usesysid IS NULL -- since 10
      AND a.query LIKE 'autovacuum:%' -- before 10
      AND (c.relname = ANY ($1::name[]) OR EXISTS (
          SELECT FROM pg_inherits JOIN pg_class p ON p.oid = inhparent WHERE inhrelid = c.oid AND p.relname = ANY ($1::name[]))))
