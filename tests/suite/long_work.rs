//! Work that takes long: its progress, and what stopping it leaves. `tests/cases/long_work.cases` has the rest.

use crate::pattern::assert_like;
use crate::support::client::{Client, Launch, content};
use crate::support::cluster::{Database, VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};

const BUILD: &str = "CREATE INDEX CONCURRENTLY ON item (n)";
const OLD_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
const HOLDS_SNAPSHOT: &str = "state = 'idle in transaction' AND backend_xmin IS NOT NULL";
const INDEXES: &str = "SELECT string_agg(indisvalid::text, ',') FROM pg_index WHERE indrelid = 'item'::regclass";

fn stocked() -> Database<'static> {
    let database = database();
    database.sql("CREATE TABLE item AS SELECT generate_series(1, 100) n");
    database
}

pub fn begin_with_progress(client: &mut Client, arguments: Value) -> u64 {
    client.begin("tools/call", json!({"name": "pg_execute", "arguments": arguments, "_meta": {"progressToken": "t"}}))
}

/// Passes over progress notifications.
pub fn next_reply(client: &mut Client) -> Value {
    std::iter::repeat_with(|| client.receive()).find(|message| message["method"] != "notifications/progress").unwrap()
}

#[test]
fn a_concurrent_build_outwaits_the_lock_timeout_and_reports_its_phase() {
    let database = stocked();
    let old = database.hold(OLD_SNAPSHOT, HOLDS_SNAPSHOT);
    let mut client = database.launch().env("PG_LOCK_TIMEOUT", "200ms").start();
    begin_with_progress(&mut client, json!({"sql": BUILD}));
    let wanted = if *VERSION >= 120000 { "waiting for old snapshots" } else { "Running for" };
    for number in 1.. {
        let message = client.receive();
        assert_like!(message, {"params": {"progressToken": "t", "progress": number}});
        if message["params"]["message"].as_str().unwrap().contains(wanted) {
            break;
        }
    }
    drop(old);
    assert_like!(content(&next_reply(&mut client)), {"committed": true});
    assert_eq!(database.sql(INDEXES), "true");
}

fn stopped_builds_leave_nothing(database: &Database, launch: Launch) {
    let _old = database.hold(OLD_SNAPSHOT, HOLDS_SNAPSHOT);
    let mut client = launch.start();
    let timed_out = client.call("pg_execute", json!({"sql": BUILD, "timeout": 1}));
    assert_like!(timed_out, {"kind": "timeout", "dropped_invalid_indexes": ["public.item_n_idx"]});
    let id = client.begin_call("pg_execute", json!({"sql": BUILD}));
    crate::support::eventually("the build has begun", || database.sql(INDEXES) == "false");
    client.cancel(id);
    client.finish_earlier_calls();
    assert_eq!(database.sql(INDEXES), "");
}

#[test]
fn a_build_that_times_out_or_is_cancelled_removes_its_index() {
    let database = stocked();
    stopped_builds_leave_nothing(&database, database.launch());
}

#[test]
fn a_build_removes_its_index_behind_a_pooler_too() {
    let database = stocked();
    let pooler = PgBouncer::start(&database, "pool_size=3");
    stopped_builds_leave_nothing(&database, pooler.launch());
}

#[test]
fn an_index_that_cannot_be_removed_is_named() {
    let database = stocked();
    let _writer = database.hold("BEGIN; DELETE FROM item", "backend_xid IS NOT NULL");
    let result = database.launch().start().call("pg_execute", json!({"sql": BUILD, "timeout": 1}));
    assert_like!(result, {"kind": "timeout", "invalid_indexes": ["public.item_n_idx"], "hint": "~pass timeout, up to 600 s"});
}

#[test]
fn a_superusers_dynamic_sql_waits_for_the_persons_yes() {
    let database = stocked();
    let padding = " ".repeat(2000);
    let sql = format!("DO $$ BEGIN {padding} EXECUTE format('INSERT INTO %I VALUES (0)', 'item'); END $$");
    for (settings, is_dry, action, outcome, rows) in [
        ("", true, "decline", json!({"kind": "declined"}), "100"),
        ("", true, "accept", json!({"dry_run": true}), "100"),
        ("", false, "", json!({"kind": "declined"}), "100"),
        ("", false, "accept", json!({"committed": true}), "101"),
        ("PG_CONFIRM_DESTRUCTIVE=false", false, "accept", json!({"committed": true}), "102"),
    ] {
        let mut client = database.launch().with(settings).start().initialize("2025-06-18", json!({"elicitation": {}}));
        client.begin_call("pg_execute", json!({"sql": sql, "dry_run": is_dry}));
        let question = client.receive();
        assert_like!(question, {"params": {"message": "~INSERT INTO %I"}});
        let answer = if action.is_empty() { json!({}) } else { json!({"action": action, "content": {"ok": true}}) };
        client.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
        let result = content(&client.receive());
        assert!(crate::pattern::matches(Some(&result), &outcome), "{result}");
        assert_eq!(database.sql("SELECT count(*) FROM item"), rows);
    }
}

#[test]
fn a_snapshot_that_would_hide_a_drop_stops_the_write() {
    let database = stocked();
    database.sql("CREATE FUNCTION wreck() RETURNS void LANGUAGE plpgsql AS 'BEGIN DROP TABLE item; END'");
    let _other = database.hold(
        "DO $$ BEGIN ALTER TABLE item ADD m int; \
         WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'item'::regclass AND NOT granted) LOOP \
         PERFORM pg_sleep(0.02); END LOOP; END $$",
        "backend_xid IS NOT NULL",
    );
    let mut client = database.launch().env("PG_LOCK_TIMEOUT", 0).start().initialize("2025-06-18", json!({}));
    let call = json!({"statements": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SELECT wreck()"]});
    assert_like!(client.call("pg_execute_transaction", call.clone()), {"kind": "conflict"});
    assert_like!(client.call("pg_execute_transaction", call), {"kind": "needs_confirmation"});
}
