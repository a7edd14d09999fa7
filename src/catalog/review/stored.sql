-- The lasting tables that have files, themselves or in their partitions.
SELECT oid::int8 FROM pg_class WHERE relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
