-- For each name in $1, the type of that name that a column can have, or else text.
SELECT coalesce((
        SELECT format_type(t.oid, -1) FROM pg_type t
        WHERE t.typname = wanted.name AND t.typtype <> 'p' AND t.typname NOT IN ('_record', 'unknown')
            AND has_schema_privilege(t.typnamespace, 'USAGE')
        ORDER BY t.oid LIMIT 1
    ), 'text') AS found
FROM unnest($1::text[]) WITH ORDINALITY wanted (name, place)
ORDER BY wanted.place
