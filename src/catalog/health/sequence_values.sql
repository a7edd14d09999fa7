-- $1: sequences. Each stays locked until the transaction ends. One that has been dropped has no privileges.
SELECT oid::int8, pg_sequence_last_value(oid) AS last_value
FROM unnest($1::oid[]) oid
WHERE has_sequence_privilege(oid, 'SELECT, USAGE')
