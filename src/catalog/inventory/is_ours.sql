-- Whether this transaction wrote the row `e`, which it sees. A frozen row can bear an id that is not handed out yet.
CASE WHEN {id} < txid_current() OR {id} > txid_current() + 10000000 THEN false
     WHEN {id} < (SELECT txid_snapshot_xmax(txid_current_snapshot())) THEN txid_status({id}) = 'in progress' -- since 10
     ELSE true END
