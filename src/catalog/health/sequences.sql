-- A standby cannot read an unlogged sequence.
SELECT seqrelid::int8 AS oid, seqrelid::regclass::text AS name, seqtypid::regtype::text AS type,
       seqmin AS least, seqmax AS most, seqincrement > 0 AS ascending,
       COALESCE(has_sequence_privilege(seqrelid, 'SELECT, USAGE'), false) AS readable
FROM pg_sequence
WHERE NOT seqcycle
  AND (SELECT relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery() FROM pg_class WHERE oid = seqrelid)
