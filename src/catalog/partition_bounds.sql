-- $1: a table. Its own partitions in the order of their bounds, the default one last. Of many, only those at both ends.
-- `pg_get_expr` is given no relation, so that it locks none.
SELECT name, bound, is_detaching, total,
       ARRAY(SELECT attname FROM pg_depend JOIN pg_attribute ON attrelid = objid AND attnum = objsubid
             WHERE classid = 'pg_class'::regclass AND objid = $1::oid AND deptype = 'i') AS key
FROM (
    SELECT *, count(*) OVER () AS total,
           row_number() OVER (ORDER BY bound = 'DEFAULT', bound !~ '^FOR VALUES FROM \(MINVALUE',
                                       substring(bound FROM '^[^(]*\((?:modulus \d+, remainder )?''?(-?\d+(?:\.\d+)?)''?[,)]')::numeric,
                                       bound COLLATE "C") AS place
    FROM (SELECT c.oid::regclass::text AS name, pg_get_expr(c.relpartbound, 0) AS bound,
                 inhdetachpending AS is_detaching -- since 14
                 false AS is_detaching -- before 14
          FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
          WHERE inhparent = $1::oid AND c.relpartbound IS NOT NULL) partitions
) placed
WHERE place <= 2 OR place > total - 3 OR total <= 6 OR is_detaching
ORDER BY place
