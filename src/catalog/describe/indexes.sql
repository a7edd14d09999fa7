-- The definition without the names that the reader already has.
SELECT c.relname AS name,
       concat(CASE WHEN i.indisunique THEN 'UNIQUE ' END,
              substr(d, strpos(d, i.indrelid::regclass::text || ' USING ') + length(i.indrelid::regclass::text) + 7)) AS definition,
       NULLIF(NOT i.indisvalid, false) AS invalid
FROM (SELECT *, pg_get_indexdef(indexrelid, 0, true) AS d FROM pg_index WHERE indrelid = $1::oid) i
JOIN pg_class c ON c.oid = i.indexrelid
ORDER BY NOT i.indisprimary, c.relname
