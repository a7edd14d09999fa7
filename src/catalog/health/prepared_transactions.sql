SELECT gid, database, EXTRACT(epoch FROM now() - prepared)::int8 AS seconds, age(transaction) AS xmin_age,
       database = current_database() AS in_this_database
FROM pg_prepared_xacts
ORDER BY prepared
