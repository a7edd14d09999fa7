-- The functions that could read a table and return what they found. Those written in C are taken not to.
-- The body comes only for those named in $1, and for the immutable ones, which can seldom be blamed.
SELECT proname AS name, provolatile = 'i' AS is_immutable,
       CASE WHEN provolatile <> 'i' AND proname <> ALL ($1::name[]) THEN NULL
            WHEN lanname NOT IN ('sql', 'plpgsql') THEN CASE WHEN provolatile = 'i' THEN '' END
            WHEN prosrc = '' THEN pg_get_functiondef(p.oid)
            ELSE prosrc
       END AS body
FROM pg_proc p JOIN pg_language l ON l.oid = prolang
WHERE p.oid >= 16384 AND lanname NOT IN ('internal', 'c') AND prorettype <> ALL ('{bool,void,trigger}'::regtype[])
