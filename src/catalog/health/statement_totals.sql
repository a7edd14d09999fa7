-- {schema} is pg_stat_statements's. Its columns were renamed in version 1.8, which an upgraded server may lack.
SELECT concat_ws(' ', userid, dbid, queryid) AS key, sum(calls)::int8 AS calls,
       sum(COALESCE(row_to_json(s) ->> 'total_exec_time', row_to_json(s) ->> 'total_time')::float8) AS ms,
       sum(shared_blks_hit + shared_blks_read)::int8 AS blocks
FROM {schema}.pg_stat_statements(false) s
WHERE queryid IS NOT NULL
GROUP BY 1
