-- $1: relations. $4: whether it is for display.
-- A valid index of a partitioned table covers the partitions, which ON ONLY would not.
SELECT indrelid::int8 AS relation, c.relname AS name,
       CASE WHEN NOT $4::bool AND c.relkind = 'I' AND indisvalid
            THEN replace(pg_get_indexdef(c.oid), format('INDEX %I ON ONLY ', c.relname), format('INDEX %I ON ', c.relname))
            ELSE pg_get_indexdef(c.oid, 0, $4::bool) END AS definition,
       (SELECT count(*) > 0 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid
            AND refclassid = 'pg_constraint'::regclass AND deptype = 'i') AS backs_constraint,
       indisvalid AS is_valid, indisclustered AS is_clustered, COALESCE(c.reloptions, '{}') AS options,
       indisreplident AS is_replica_identity, -- since 9.4
       CASE WHEN NOT $4::bool THEN (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace) END AS tablespace,
       ARRAY(SELECT ARRAY[attnum, attstattarget] FROM pg_attribute -- since 11
             WHERE indexprs IS NOT NULL AND attrelid = c.oid AND attstattarget >= 0 ORDER BY attnum) AS statistics, -- since 11
       (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0) AS comment
FROM pg_index
JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = ANY ($1::oid[])
ORDER BY c.relname
