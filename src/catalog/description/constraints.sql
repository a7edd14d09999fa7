-- $1: relations. $3: types. $4: whether it is for display.
-- A key to a partitioned table has a hidden row for each partition, which is left out.
SELECT conrelid::int8 AS relation, contypid::int8 AS domain, conname AS name, contype AS kind,
       pg_get_constraintdef(c.oid, $4::bool) AS definition, convalidated AS is_valid,
       conislocal AND conparentid = 0 AS is_local, -- since 11
       conislocal AS is_local, -- before 11
       CASE WHEN contype = 'n' THEN (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[1]) END AS "column",
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid) AS comment
FROM pg_constraint c
WHERE (conrelid = ANY ($1::oid[]) OR contypid = ANY ($3::oid[])) AND contype <> 't'
  AND (contype <> 'f' OR conparentid = 0) -- since 11
ORDER BY contype <> 'p', conname
