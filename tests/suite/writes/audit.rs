//! The record of calls, and the log line that stands in for it.

use crate::pattern::assert_like;
use crate::stopping::RUNNING;
use crate::support::audit::AuditFile;
use crate::support::client::{SLOW, content};
use crate::support::cluster::{Database, database};
use crate::support::eventually;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

fn stocked() -> Database<'static> {
    let database = database();
    database.sql(
        "CREATE TABLE item (id int PRIMARY KEY, label text); CREATE TABLE part (id int PRIMARY KEY REFERENCES item ON DELETE CASCADE);
         INSERT INTO item SELECT g FROM generate_series(1, 100) g; INSERT INTO part VALUES (1)",
    );
    database
}

#[test]
fn a_write_has_two_lines_and_any_other_call_has_one() {
    let (database, audit) = (stocked(), AuditFile::new());
    let mut client = database.launch().env("PG_AUDIT_FILE", audit.path()).start().initialize("2025-11-25", json!({}));
    let delete = "DELETE FROM item WHERE id = ? AND label IS DISTINCT FROM ?";
    client.call("pg_execute", json!({"sql": delete, "params": [1, "a private value"]}));
    let lines = audit.lines(&mut client);
    assert_like!(Value::from(lines.clone()), [{"outcome": "committing"}, {
        "v": 1, "time": "~T", "call": lines[0]["call"], "server": "default", "database": database.name, "user": "postgres",
        "client": "~tests", "tool": "pg_execute", "outcome": "committed",
        "rows": ["...", {"table": "public.item", "deleted": 1}, {"table": "public.part", "deleted": 1}],
    }]);
    assert!(lines[1]["sql"].to_string().contains(delete) && lines[1]["duration_ms"].is_number(), "{}", lines[1]);
    assert_eq!(lines[0]["rows"], lines[1]["rows"]);
    assert!(!audit.text().contains("a private value"), "{}", audit.text());

    client.call("pg_undo", json!({}));
    client.query("SELECT 1");
    client.call("pg_list_tables", json!({}));
    client.call("pg_execute", json!({"sql": "DELETE FROM item", "dry_run": true}));
    client.execute("INSERT INTO item VALUES (2)");
    client.execute("DROP SCHEMA public");
    client.execute("DROP TABLE part");
    let slow = client.begin_call("pg_query", json!({"sql": SLOW}));
    eventually("it runs", || database.sessions(RUNNING) == 1);
    client.cancel(slow);
    let lines = audit.lines(&mut client);
    assert_like!(Value::from(&lines[2..]), [
        {"tool": "pg_undo", "outcome": "committing"},
        {"tool": "pg_undo", "outcome": "committed", "rows": ["...", {"table": "public.part", "inserted": 1}]},
        {"tool": "pg_query", "outcome": "done"},
        {"tool": "pg_list_tables", "outcome": "done"},
        {"outcome": "dry_run"}, {"outcome": "sql"}, {"outcome": "refused"}, {"outcome": "needs_confirmation"},
        {"outcome": "cancelled"},
    ]);
    let calls: BTreeSet<_> = lines.iter().map(|line| line["call"].to_string()).collect();
    assert_eq!(calls.len(), lines.len() - 2, "{}", audit.text());
    assert_eq!(std::fs::metadata(audit.path()).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn it_says_who_confirmed() {
    let (database, audit) = (stocked(), AuditFile::new());
    let launch = || database.launch().env("PG_AUDIT_FILE", audit.path()).start();
    let sql = "UPDATE item SET label = 'x'";

    let mut script = launch();
    script.execute(sql);
    assert_like!(audit.last_with_outcome(&mut script, "committed"), {"confirmed_by": "nobody"});

    let mut named = launch().initialize("2025-11-25", json!({}));
    let token = named.execute(sql)["confirm"].clone();
    named.call("pg_execute", json!({"sql": sql, "confirm": token}));
    assert_like!(audit.last_with_outcome(&mut named, "committed"), {"confirmed_by": "token"});
    named.call("pg_execute", json!({"sql": sql, "expect_rows": 100}));
    assert_like!(audit.last_with_outcome(&mut named, "committed"), {"confirmed_by": "expect_rows"});

    let mut asking = launch().initialize("2025-11-25", json!({"elicitation": {}}));
    asking.begin_call("pg_execute", json!({"sql": sql}));
    let question = asking.receive();
    asking.send(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"ok": true}}}),
    );
    assert_like!(content(&asking.receive()), {"committed": true});
    assert_like!(audit.last_with_outcome(&mut asking, "committed"), {"confirmed_by": "person"});
}

#[test]
fn several_processes_append_whole_lines() {
    let (database, audit) = (stocked(), AuditFile::new());
    std::fs::write(audit.path(), "{\"outcome\":\"earlier\"}\n").unwrap();
    std::thread::scope(|scope| {
        for process in 1..=3 {
            let mut client = database.launch().env("PG_AUDIT_FILE", audit.path()).start();
            scope.spawn(move || {
                for _ in 0..10 {
                    let sql = format!("UPDATE item SET label = '{}' WHERE id = {process}", "x".repeat(9000));
                    assert_like!(client.execute(&sql), {"committed": true});
                }
                client.finish_earlier_calls();
            });
        }
    });
    let lines = audit.lines(&mut database.launch().start());
    assert_eq!(lines[0]["outcome"], "earlier");
    let committed = lines.iter().filter(|line| line["outcome"] == "committed");
    let calls: BTreeSet<_> = committed.map(|line| line["call"].to_string()).collect();
    assert_eq!((lines.len(), calls.len()), (61, 30), "each call has two lines, and an id of its own");
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_cannot_be_recorded_is_rolled_back() {
    let database = stocked();
    let mut client = database.launch().env("PG_AUDIT_FILE", "/dev/full").start();
    assert_like!(client.execute("DELETE FROM item WHERE id = 1"), {"error": "~", "committed": "!"});
    assert_like!(client.execute("CREATE INDEX CONCURRENTLY labels ON item (label)"), {"error": "~", "committed": "!"});
    assert_eq!(database.sql("SELECT count(*), to_regclass('labels') FROM item"), "100|");
}

#[test]
fn without_a_file_the_log_has_a_line_for_each_commit() {
    let database = stocked();
    let mut client = database.launch().start();
    client.execute("UPDATE item SET label = 'a private value' WHERE id = 1");
    client.call("pg_execute_transaction", json!({"statements": ["DELETE FROM part", "DELETE FROM item WHERE id = 2"]}));
    client.call("pg_execute", json!({"sql": "DELETE FROM item", "dry_run": true}));
    client.execute("INSERT INTO item VALUES (1)");
    client.query("SELECT 1");
    let log = client.log();
    assert_eq!(log.lines().filter(|line| line.contains("Committed")).count(), 2, "{log}");
    assert!(!log.contains("a private value") && !log.contains("WHERE"), "{log}");
}

#[test]
fn reads_as_two_tenants_are_told_apart_and_a_write_names_its_transaction() {
    let (database, audit) = (stocked(), AuditFile::new());
    let mut client = database.launch().env("PG_AUDIT_FILE", audit.path()).start();
    for tenant in ["app.tenant=3", "app.tenant=7"] {
        let settings = [tenant, "app.api_key=private"];
        client.call("pg_query", json!({"sql": "TABLE item", "role": "postgres", "settings": settings, "limit": 2}));
    }
    client.call("pg_find", json!({"value": "private", "tables": ["item"]}));
    let sql = "INSERT INTO item VALUES (0, txid_current() || ?::text)";
    client.call("pg_execute", json!({"sql": sql, "params": ["private"], "confirm": "private", "expect_rows": 1}));
    let writer: u64 = database.sql("SELECT replace(label, 'private', '') FROM item WHERE id = 0").parse().unwrap();
    assert_like!(Value::from(audit.lines(&mut client)), [
        {"role": "postgres", "settings": {"app.tenant": "3"}, "arguments": {"limit": 2}, "rows_returned": 2},
        {"settings": {"app.tenant": "7", "app.api_key": "[masked]"}},
        {"arguments": {"tables": ["item"]}},
        {"outcome": "committing", "transaction_id": writer},
        {"outcome": "committed", "transaction_id": writer, "arguments": {"expect_rows": 1}},
    ]);
    assert!(!audit.text().contains("private"), "{}", audit.text());
}
