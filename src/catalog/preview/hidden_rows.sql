-- Whether a view rests on a table with row security.
WITH RECURSIVE used(oid) AS (
    SELECT oid FROM pg_class WHERE oid = ANY ($relations) AND relkind = 'v'
    UNION
    SELECT unnest(ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
          AND objid = ANY (ARRAY(SELECT oid FROM pg_rewrite WHERE ev_class = used.oid))))
    FROM used
)
SELECT true FROM pg_class WHERE oid = ANY (ARRAY(SELECT oid FROM used)) AND relrowsecurity
