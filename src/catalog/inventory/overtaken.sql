-- Under REPEATABLE READ and SERIALIZABLE our queries see the catalog as it was at BEGIN, while DDL acts on it as it is.
-- These are the relations that we have altered and another session has too, since then: we still see their old rows.
SELECT relation::regclass::text AS name
FROM (SELECT oid AS relation, xmax FROM pg_class
      UNION ALL SELECT attrelid, xmax FROM pg_attribute
      UNION ALL SELECT polrelid, xmax FROM pg_policy
      UNION ALL SELECT tgrelid, xmax FROM pg_trigger) seen,
     LATERAL (SELECT txid_current() + age((txid_current() % 4294967296)::text::xid) - age(xmax) AS replacer) whole
WHERE current_setting('transaction_isolation') IN ('repeatable read', 'serializable') AND relation = ANY ($locked)
  AND CASE WHEN xmax = '0' OR txid_visible_in_snapshot(replacer, txid_current_snapshot()) THEN false
           ELSE txid_status(replacer) = 'committed' -- since 10
           -- Older servers cannot tell a commit from a rollback, such as that of a savepoint of ours.
           ELSE replacer < txid_current() -- before 10
      END
