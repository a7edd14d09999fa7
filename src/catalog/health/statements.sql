-- {schema} is pg_stat_statements's. Its columns were renamed in version 1.8, which an upgraded server may lack.
SELECT left(query, 500) AS query, calls, round(ms::numeric) AS total_ms, round((ms / calls)::numeric, 1) AS mean_ms, rows
FROM (
    SELECT query, calls, rows,
           COALESCE(row_to_json(s) ->> 'total_exec_time', row_to_json(s) ->> 'total_time')::float8 AS ms
    FROM {schema}.pg_stat_statements s
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND calls > 0
      -- Utility commands are not tuned, and their text keeps literals such as passwords.
      AND query !~* '^(\s|/\*([^*]|\*[^/])*\*/|--[^\n]*\n)*'
          '(<insufficient|(alter|analy[sz]e|begin|checkpoint|cluster|commit|copy|create|do|drop|explain|lock|refresh|'
          'reindex|set|truncate|vacuum)\M)'
      AND query NOT LIKE 'SELECT row_to_json(r) FROM (%'
) s
ORDER BY ms DESC
LIMIT 200
