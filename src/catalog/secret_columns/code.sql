-- $1: names. The bodies of the functions so named, and of the triggers on the tables so named.
SELECT prosrc AS body FROM pg_proc
WHERE prolang NOT IN (12, 13) AND pronamespace <> 'pg_catalog'::regnamespace AND oid = ANY (ARRAY(
    SELECT oid FROM pg_proc WHERE proname = ANY ($1::name[])
    UNION SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY (ARRAY(SELECT oid FROM pg_class WHERE relname = ANY ($1::name[])))))
