-- $1: a table whose keys in both directions are wanted, or 0 for all. $2: if any, only these tables' own keys.
-- NULL for either asks for none.
-- Keys count for the topmost parent, since schemas from before version 11 could declare them only on partitions.
SELECT k.conname AS name, k.child::int8, k.parent::int8, k.child::regclass::text AS child_name,
       k.conrelid <> k.child AND k.conrelid <> $1::oid AS on_partition,
       k.conrelid = $1::oid OR k.child = $1::oid AS outgoing,
       NOT k.conenforced AS not_enforced, k.conperiod AS period, -- since 18
       CASE WHEN $1::oid <> 0 THEN pg_get_constraintdef(k.oid) END AS definition,
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = n)
             FROM unnest(k.conkey) n) AS columns,
       ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = n)
             FROM unnest(k.confkey) n) AS parent_columns
FROM (
    SELECT oid, conname, conrelid, confrelid, conkey, confkey,
           conenforced, conperiod, -- since 18
           COALESCE(pg_partition_root(conrelid)::oid, conrelid) AS child, -- since 12
           COALESCE(pg_partition_root(confrelid)::oid, confrelid) AS parent -- since 12
           conrelid AS child, confrelid AS parent -- before 12
    FROM pg_constraint
    WHERE contype = 'f' AND $1::oid IS NOT NULL AND $2::oid[] IS NOT NULL
      AND (conparentid = 0 OR conrelid = $1::oid) -- since 11
    OFFSET 0
) k
WHERE $1::oid IN (0::oid, k.conrelid, k.child, k.parent) AND ($2::oid[] = '{}' OR k.child IN (SELECT unnest($2::oid[])) OR k.conrelid IN (SELECT unnest($2::oid[])))
ORDER BY k.conrelid <> k.child, k.oid
