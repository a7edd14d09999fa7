-- The relations that we have altered and another session has too, since the snapshot $1 or else that of this query.
-- Under REPEATABLE READ and SERIALIZABLE we still see the rows that it replaced; otherwise those that it wrote.
SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable') AS has_one_snapshot
FROM (SELECT oid AS relation, xmin, xmax FROM pg_class
      UNION ALL SELECT attrelid, xmin, xmax FROM pg_attribute
      UNION ALL SELECT conrelid, xmin, xmax FROM pg_constraint
      UNION ALL SELECT indrelid, xmin, xmax FROM pg_index
      UNION ALL SELECT polrelid, xmin, xmax FROM pg_policy -- since 9.5
      UNION ALL SELECT tgrelid, xmin, xmax FROM pg_trigger) seen,
     LATERAL (VALUES (xmin, false), (xmax, true)) writers(writer, replaces),
     LATERAL (SELECT txid_current() + age((txid_current() % 4294967296)::text::xid) - age(writer) AS id) whole
WHERE relation = ANY ($locked)
  AND CASE WHEN writer = '0' OR id <= 0
                OR txid_visible_in_snapshot(id, COALESCE(NULLIF($1::text, '')::txid_snapshot, txid_current_snapshot()))
                OR replaces <> (current_setting('transaction_isolation') IN ('repeatable read', 'serializable'))
                OR NOT replaces AND id >= txid_snapshot_xmax(txid_current_snapshot()) THEN false
           ELSE txid_status(id) = 'committed' -- since 10
           -- Older servers cannot tell a commit from a rollback, such as that of a savepoint of ours.
           ELSE id < txid_current() -- before 10
      END
LIMIT 1
