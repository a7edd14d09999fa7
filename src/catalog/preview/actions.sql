-- The foreign keys that change the tables $1 when their parents change. Partitions count as their roots.
SELECT child::int8, parent::int8, confdeltype = 'c' AS deletes, confdeltype IN ('n', 'd') AS updates_on_delete,
    CASE WHEN confupdtype IN ('c', 'n', 'd')
        THEN ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey))
        ELSE '{}' END AS follows_columns
FROM pg_constraint, LATERAL (
    SELECT COALESCE(pg_partition_root(conrelid)::oid, conrelid), COALESCE(pg_partition_root(confrelid)::oid, confrelid) -- since 12
    SELECT conrelid, confrelid -- before 12
) key(child, parent)
WHERE (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) AND child = ANY ($1::oid[])
