-- {schema} is pg_stat_statements's. Its columns were renamed in version 1.8, which an upgraded server may lack.
-- A statement that went through our wrapper is the user's, and is shown without it.
SELECT ARRAY[left(query, {chars}), length(query)::text] AS query,
       calls, round(ms::numeric) AS total_ms, round((ms / calls)::numeric, 1) AS mean_ms, rows,
       COALESCE(floor(100 * ms / NULLIF(sum(ms) OVER (), 0)), 0)::int8 AS percent_of_time
FROM (
    SELECT CASE WHEN query ~ '^WITH "mcp rows" AS '
                THEN substring(query FROM '^[^(]*\((.*)\n\) \(?SELECT .*"mcp rows"')
                WHEN query ~ '^SELECT .*\) q\(c1[,)]'
                THEN regexp_replace(substr(query, strpos(query, ' FROM (') + 7), '\) q\(c1[,)].*', '')
                ELSE query END AS query,
           calls, rows,
           COALESCE(row_to_json(s) ->> 'total_exec_time', row_to_json(s) ->> 'total_time')::float8 AS ms
    FROM {schema}.pg_stat_statements s
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND calls > 0
      -- Utility commands are not tuned, and their text keeps literals such as passwords.
      AND query !~* '^(\s|/\*([^*]|\*[^/])*\*/|--[^\n]*\n)*'
          '(<insufficient|(alter|analy[sz]e|begin|checkpoint|close|cluster|comment|commit|copy|create|deallocate|'
          'discard|do|drop|explain|grant|listen|lock|refresh|reindex|release|reset|revoke|rollback|savepoint|set|show|'
          'start|truncate|unlisten|vacuum)\M)'
      -- Our catalog queries. Applications call row_to_json in the same way, but on their own tables.
      AND NOT (query ~ '^(DECLARE mcp_\w+ NO SCROLL CURSOR FOR )?SELECT row_to_json\(r\) (AS \w+ )?FROM \(.*\n\) r;?$'
               AND query ~ '\m(pg_|current_)')
      -- What we send to connect, to begin and to clean up. None of it reads a table.
      AND query !~ '^\s*(PREPARE mcp_|FETCH ALL FROM mcp_|SELECT set_config\(\S+\s+convert_from\(|SELECT session_user AS identity|SELECT \S+ AS mcp_receipt)'
      -- Our samples of values, and our question about what a statement has read.
      AND query !~ '^\s*(WITH sample AS \(SELECT pg_catalog\.pg_column_size|SELECT facts FROM \(WITH RECURSIVE locked)'
      AND NOT (query ~ '^\s*SELECT ((\w+ FROM )?pg_catalog\.|current_setting\()' AND query !~* '\mFROM\s+(?![\s(]|pg_)')
) s
ORDER BY ms DESC
LIMIT 200
