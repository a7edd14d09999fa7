-- A query for WITH RECURSIVE: the first parameter's relation, with its partitions and other descendants.
family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
)
