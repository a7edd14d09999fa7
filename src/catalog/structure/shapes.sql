-- A digest of the columns of each table that has a namesake in another schema. Types count by their bare names,
-- since each tenant may have its own copy of an enum.
SELECT oid::int8 AS "table",
       (SELECT md5(string_agg(concat_ws(' ', attname, atttypmod, attnotnull,
                   CASE WHEN atttypid < 16384 THEN atttypid::text
                        ELSE (SELECT typname::text FROM pg_type WHERE oid = atttypid) END), ',' ORDER BY attname))
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS digest
FROM (SELECT oid, count(*) OVER (PARTITION BY relname) AS namesakes
      FROM pg_class
      WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
        AND NOT relispartition -- since 10
) c
WHERE namesakes > 1
