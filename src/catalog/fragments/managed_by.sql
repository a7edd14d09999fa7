-- The extension that spreads the rows of the table `c` of pg_class over chunks or servers. These extensions' own
-- catalogs may not exist, so a table is known by its triggers or its chunks.
CASE WHEN c.relhastriggers AND (SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = c.oid
         AND tgfoid::regproc::text ~ '(^|[.])citus_truncate_trigger$') THEN 'Citus'
     WHEN c.relhastriggers AND (SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'ts_insert_blocker')
       OR c.relhassubclass AND (SELECT count(*) > 0 FROM pg_inherits WHERE inhparent = c.oid
         AND inhrelid::regclass::text ~ '^_timescaledb_internal[.]') THEN 'TimescaleDB'
END
