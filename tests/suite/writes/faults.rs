//! Replies that the patterns of `tests/cases/effects.cases` cannot pin down.

use crate::pattern::assert_like;
use crate::support::cluster::{VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

/// Should our process or the network stall before COMMIT, the server must end the transaction by itself.
#[test]
fn a_stalled_write_cannot_hold_its_locks_for_ever() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY)");
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let limit =
        "SELECT setting::int BETWEEN 1 AND 600000 FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'";
    // The setting came with 9.6.
    let rows = if *VERSION >= 90600 { json!([[true]]) } else { json!([]) };
    for launch in [database.launch(), database.launch().env("PG_STATEMENT_TIMEOUT", 0), pooler.launch()] {
        let result = launch.start().call("pg_execute_transaction", json!({"statements": ["DELETE FROM item", limit]}));
        assert_like!(result, {"committed": true, "results": [{}, {"rows": rows}]});
    }
}

#[test]
fn what_would_vanish_with_the_call_is_refused_with_the_way_that_works() {
    let database = database();
    let mut client = database.launch().start();
    for sql in ["CREATE TEMP TABLE backup AS SELECT 1", "SELECT set_config('search_path', 'staging', false)"] {
        let result = client.execute(sql);
        assert_like!(result, {"kind": "refused"});
        assert!(result.to_string().contains("pg_execute_transaction"), "{sql}: {result}");
    }
}
