-- $1: names. $2: bytes. A table with partitions or children is taken to be large.
SELECT relname AS name
FROM pg_class
WHERE relname = ANY ($1::name[]) AND relkind IN ('r', 'p', 'm')
  AND CASE WHEN relhassubclass THEN true ELSE pg_relation_size(oid) > $2::int8 END
