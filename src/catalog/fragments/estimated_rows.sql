-- The rows that the relation `c` of pg_class holds itself, or NULL if that is unknown.
-- Before 14, a table that was never analysed looks like an empty one. So does a compressed chunk of TimescaleDB,
-- and a table whose rows Citus keeps in shards.
CASE WHEN c.relkind = 'p' THEN NULL
     WHEN c.relhastriggers AND {managed_by} = 'Citus' THEN NULL
     WHEN c.reltuples > 0 THEN c.reltuples::int8
     WHEN pg_stat_get_live_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
     WHEN {is_chunk} THEN NULL
     WHEN c.reltuples = 0 AND c.relkind IN ('r', 'm') THEN 0 -- since 14
END
