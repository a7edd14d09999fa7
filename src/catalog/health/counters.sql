-- From version 15 a database has no reset time until someone resets it. A crash resets the archiver's counters with
-- all others, so their time stands in.
SELECT (SELECT sum(numbackends) FROM pg_stat_database)::int8 AS connections,
       EXTRACT(epoch FROM now() - COALESCE(stats_reset
           , (SELECT stats_reset FROM pg_stat_archiver) -- since 15
       ))::int8 AS age_seconds
FROM pg_stat_database
WHERE datname = current_database()
