-- $1: relations.
SELECT ev_class::int8 AS relation, rulename AS name, rtrim(pg_get_ruledef(w.oid), ';') AS definition, ev_enabled AS state,
       (SELECT description FROM pg_description WHERE objoid = w.oid AND classoid = w.tableoid) AS comment
FROM pg_rewrite w
WHERE ev_class = ANY ($1::oid[]) AND rulename <> '_RETURN'
ORDER BY rulename
