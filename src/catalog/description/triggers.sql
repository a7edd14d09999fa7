-- $1: relations. $4: whether it is for display.
-- Before 15, a partition's copy of its parent's trigger counts as internal.
SELECT tgrelid::int8 AS relation, tgname AS name, pg_get_triggerdef(t.oid, $4::bool) AS definition, tgenabled AS state,
       (SELECT (SELECT tgenabled FROM pg_trigger WHERE oid = refobjid) FROM pg_depend
        WHERE classid = t.tableoid AND objid = t.oid AND refclassid = t.tableoid AND deptype = 'P') AS parent_state,
       (SELECT description FROM pg_description WHERE objoid = t.oid AND classoid = t.tableoid) AS comment
FROM pg_trigger t
WHERE tgrelid = ANY ($1::oid[]) AND (NOT tgisinternal OR tgconstraint = 0)
ORDER BY tgname
