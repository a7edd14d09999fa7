-- Those of the tables $1 that a foreign key changes along with one of the tables $2. Partitions count as their roots.
SELECT child::int8 AS oid
FROM (
    SELECT COALESCE(pg_partition_root(conrelid)::oid, conrelid), COALESCE(pg_partition_root(confrelid)::oid, confrelid) -- since 12
    SELECT conrelid, confrelid -- before 12
    FROM pg_constraint
    WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')
) key(child, parent)
WHERE child = ANY ($1::oid[]) AND parent = ANY ($2::oid[])
LIMIT 1
