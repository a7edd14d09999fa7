//! A batched backfill that is cancelled. `tests/cases/batches.cases` has the rest.

use crate::long_work::{begin_with_progress, next_reply};
use crate::pattern::assert_like;
use crate::support::client::{Launch, content};
use crate::support::cluster::{Database, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

const ROWS: usize = 1200;
const CANCELLATIONS: u64 = 6;

fn changes_each_row_once(database: &Database, launch: Launch) {
    database.sql(&format!(
        "CREATE TABLE item (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO item SELECT generate_series(1, {ROWS})"
    ));
    // However late a cancellation is, the backfill cannot have finished.
    let last_row = database.hold(&format!("BEGIN; DELETE FROM item WHERE id = {ROWS}"), "backend_xid IS NOT NULL");
    let mut client = launch.env("PG_LOCK_TIMEOUT", 0).start().initialize("2025-06-18", json!({"elicitation": {}}));
    let backfill = json!({"sql": "UPDATE item SET n = n + 1", "batch_size": 20});
    let mut arguments = backfill.clone();
    let mut running = begin_with_progress(&mut client, arguments.clone());
    let question = next_reply(&mut client);
    assert_like!(question, {"params": {"message": "~1200 rows updated"}});
    client.send(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"ok": true}}}),
    );
    for round in 0..CANCELLATIONS {
        let mut message = || client.receive()["params"]["message"].as_str().unwrap().to_owned();
        message();
        // This position is out of date by the time that it is used.
        while arguments.get("resume").is_none() {
            if let Some((_, resume)) = message().split_once("resume: ") {
                arguments["resume"] = resume.into();
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(round * 7));
        client.cancel(running);
        client.begin_call("pg_execute", backfill.clone());
        let repeated = content(&next_reply(&mut client));
        let changed: u64 = database.sql("SELECT sum(n) FROM item").parse().unwrap();
        assert_like!(repeated, {"kind": "conflict", "committed_rows": changed});
        running = begin_with_progress(&mut client, arguments.clone());
    }
    drop(last_row);
    assert_like!(content(&next_reply(&mut client)), {"committed": true});
    assert_eq!(database.sql("SELECT n, count(*) FROM item GROUP BY n"), format!("1|{ROWS}"));
    assert_like!(client.call("pg_execute", arguments), {"kind": "conflict", "error": "~has finished"});
}

#[test]
fn a_cancelled_backfill_resumes_and_changes_each_row_once() {
    let database = database();
    changes_each_row_once(&database, database.launch());
}

#[test]
fn a_cancelled_backfill_resumes_behind_a_pooler_too() {
    let database = database();
    let pooler = PgBouncer::start(&database, "pool_size=3");
    changes_each_row_once(&database, pooler.launch());
}
