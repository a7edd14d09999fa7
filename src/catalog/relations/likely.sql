-- The relations with one of the names in $1, or else the user's without their partitions; in the schema $2, if that is
-- not empty. None if there are more than $3, or if they have very many columns.
SELECT CASE WHEN count(*) <= $3::int AND sum(relnatts) <= 2000 THEN array_agg(oid) END
FROM (
    SELECT c.oid, c.relnatts
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ($2::text = '' OR n.nspname = $2::name)
      AND CASE WHEN $1::text = '{}' THEN n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
                                         AND NOT c.relispartition -- since 10
               ELSE c.relname = ANY ($1::name[]) END
    LIMIT $3::int + 1
) likely
