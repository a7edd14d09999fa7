-- The columns and keys of the table $1.
SELECT c.relkind NOT IN ('r', 'p') OR c.relhasrules OR row_security_active(c.oid) AS needs_insert,
    (SELECT coalesce(json_agg(l), '[]') FROM (
        SELECT a.attname AS name,
            format_type(a.atttypid, a.atttypmod) AS type_name,
            CASE WHEN t.typcategory = 'A' THEN '' ELSE coalesce(b.typname, t.typname) END AS base_type,
            a.attnotnull AND NOT a.atthasdef AND t.typdefault IS NULL
                AND a.attidentity = '' -- since 10
                AS is_required,
            a.attgenerated <> '' AS is_generated, -- since 12
            false AS is_generated, -- before 12
            a.attidentity = 'a' AS is_always_identity, -- since 10
            false AS is_always_identity, -- before 10
            CASE WHEN EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indkey[0] = a.attnum)
                THEN pg_get_serial_sequence(c.oid::regclass::text, a.attname) END AS sequence
        FROM pg_attribute a
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_type b ON b.oid = t.typbasetype
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY a.attnum
    ) l) AS columns,
    (SELECT coalesce(json_agg(k.names ORDER BY i.indisprimary DESC, i.indexrelid), '[]')
        FROM pg_index i, LATERAL (
            SELECT json_agg(a.attname ORDER BY place) AS names
            FROM generate_series(0, i.indnkeyatts - 1) place -- since 11
            FROM generate_series(0, i.indnatts - 1) place -- before 11
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[place]
        ) k
        WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indimmediate
            AND i.indpred IS NULL AND i.indexprs IS NULL
    ) AS keys
FROM pg_class c
WHERE c.oid = $1::oid
