-- $1: keys from statement_totals.sql. Utility commands are left out, since their text keeps literals such as
-- passwords; so are the queries that took the samples.
SELECT DISTINCT ON (1) concat_ws(' ', userid, dbid, queryid) AS key, left(query, 300) AS query,
       length(query) AS query_chars, (SELECT datname FROM pg_database WHERE oid = dbid) AS database
FROM {schema}.pg_stat_statements
WHERE concat_ws(' ', userid, dbid, queryid) = ANY ($1::text[])
  AND query ~* '^(\s|\(|/\*([^*]|\*[^/])*\*/|--[^\n]*\n)*(select|insert|update|delete|merge|with|values|table|call)\M'
  AND query !~ '^\s*SELECT (row_to_json\(r\) AS \w+ FROM \(|set_config\(|session_user AS identity|\S+ AS mcp_receipt)'
  AND NOT (query ~ '^\s*SELECT (pg_catalog\.|current_setting\()' AND query !~* '\mFROM\s+(?!pg_)')
