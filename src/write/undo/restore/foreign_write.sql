-- A row unless this is the database $1, and the transaction $2 has committed in it. An undo is stored before its
-- write commits, so a crash can leave one without the other.
SELECT FROM pg_database
WHERE datname = current_database() AND (oid <> $1::oid
    OR CASE WHEN $2::int8 >= txid_snapshot_xmax(txid_current_snapshot()) THEN true ELSE txid_status($2::int8) <> 'committed' END -- since 10
)
