-- Whether an object of the kind $1 has the name $2, in any schema. One of a kind that is not listed may.
SELECT CASE
    WHEN $1::text IN ('function', 'procedure', 'routine', 'aggregate') THEN EXISTS (SELECT FROM pg_proc WHERE proname = $2::name)
    WHEN $1::text IN ('type', 'domain') THEN EXISTS (SELECT FROM pg_type WHERE typname = $2::name)
    WHEN $1::text = 'trigger' THEN EXISTS (SELECT FROM pg_trigger WHERE tgname = $2::name)
    WHEN $1::text = 'constraint' THEN EXISTS (SELECT FROM pg_constraint WHERE conname = $2::name AND contype <> 'n')
    WHEN $1::text = 'rule' THEN EXISTS (SELECT FROM pg_rewrite WHERE rulename = $2::name)
    WHEN $1::text = 'extension' THEN EXISTS (SELECT FROM pg_extension WHERE extname = $2::name)
    ELSE true END AS object_exists
