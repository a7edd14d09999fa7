-- The definitions of the views in $1.
SELECT oid::int8, pg_get_viewdef(oid) AS sql FROM unnest($1::oid[]) oid
