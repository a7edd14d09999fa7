SELECT tgname AS name, pg_get_triggerdef(oid, true) AS definition, NULLIF(tgenabled = 'D', false) AS disabled
FROM pg_trigger
WHERE tgrelid = $1::oid AND NOT tgisinternal
ORDER BY tgname
