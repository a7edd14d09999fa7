-- The tables that were created OF the composite type in $relations.
SELECT oid::int8 FROM pg_class WHERE reloftype = (SELECT reltype FROM pg_class WHERE oid = ($relations)[1]) ORDER BY oid
