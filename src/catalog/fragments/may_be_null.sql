-- Whether the column `a` of pg_attribute may hold NULL. Under NOT NULL … NOT VALID, older rows still may.
-- Only a user's type, with an oid from 16384 on, can be a domain that is NOT NULL.
(NOT a.attnotnull
 OR (SELECT count(*) > 0 FROM pg_constraint -- since 18
     WHERE conrelid = a.attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum) -- since 18
) AND NOT (a.atttypid >= 16384 AND (SELECT typnotnull FROM pg_type WHERE oid = a.atttypid))
