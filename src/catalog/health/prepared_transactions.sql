SELECT gid, database, EXTRACT(epoch FROM now() - prepared)::int8 AS seconds FROM pg_prepared_xacts ORDER BY prepared
