-- Whether TimescaleDB made the relation `c` of pg_class to hold another's rows.
(c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = '_timescaledb_internal'))
