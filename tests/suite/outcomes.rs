//! Whatever happens to the connection, a write's reply, its audit lines and the data agree.

use crate::support::audit::AuditFile;
use crate::support::client::Launch;
use crate::support::cluster::{Database, database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::{Value, json};
use std::collections::BTreeSet;

#[test]
fn a_connection_cut_at_any_message_never_misreports() {
    let database = database();
    let relay = Relay::start(database.cluster.port);
    cut_at_every_message(&database, &relay, relay.launch(&database));
}

#[test]
fn nor_does_a_cut_in_front_of_a_pooler() {
    let database = database();
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let relay = Relay::start(pooler.port);
    cut_at_every_message(&database, &relay, Launch::new(relay.port).env("PG_SSLMODE", "disable"));
}

/// Here the pooler answers a lost COMMIT with an error of its own, which says nothing about the outcome.
#[test]
fn nor_does_a_cut_behind_a_pooler() {
    let database = database();
    let relay = Relay::start(database.cluster.port);
    let pooler = PgBouncer::start_through(relay.port, &database, "pool_size=1");
    cut_at_every_message(&database, &relay, pooler.launch());
}

fn cut_at_every_message(database: &Database, relay: &Relay, launch: Launch) {
    // A sequence keeps count through rollbacks, and so shows a statement that ran twice.
    database.sql(
        "CREATE TABLE item (round int, step int, PRIMARY KEY (round, step)); CREATE SEQUENCE runs; SELECT nextval('runs')",
    );
    let audit = AuditFile::new();
    let mut client = launch.env("PG_AUDIT_FILE", audit.path()).start();
    let mut observer = driver(database.cluster.port, &database.name);
    let mut number = |sql: &str| observer.query_one(sql, &[]).unwrap().get::<_, i64>(0);
    let mut outcomes = BTreeSet::new();
    for round in 1.. {
        assert_eq!(client.value("SELECT 1"), 1);
        let earlier_lines = audit.lines(&mut client).len();
        let runs = number("SELECT last_value FROM runs");
        relay.reset(Some(round));
        let statements = json!([
            {"sql": "INSERT INTO item SELECT ?::int, 1 FROM nextval('runs')", "params": [round]},
            {"sql": "INSERT INTO item VALUES (?, 2) RETURNING step", "params": [round]},
            format!("INSERT INTO item VALUES ({round}, 3)"),
        ]);
        let result = client.call("pg_execute_transaction", json!({"statements": statements}));
        let lines = audit.lines(&mut client).split_off(earlier_lines);
        let (was_cut, saw_commit) = {
            let traffic = relay.traffic();
            (traffic.messages >= round, traffic.saw_commit)
        };
        relay.reset(None);
        eventually("the transaction is over", || {
            number(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start IS NOT NULL",
            ) == 1
        });

        let rows = number(&format!("SELECT count(*) FROM item WHERE round = {round}"));
        let outcome = result["kind"].as_str().unwrap_or("committed").to_owned();
        let is_true = match outcome.as_str() {
            "committed" => rows == 3,
            "connection" => rows == 0 && !saw_commit,
            "outcome_unknown" => (rows == 0 || rows == 3) && saw_commit,
            _ => false,
        };
        let story =
            format!("cut at {round}: {rows} rows, COMMIT sent: {saw_commit}, {result}, audit: {}", json!(lines));
        assert!(is_true, "{story}");
        assert!(is_recorded(&lines, &outcome, saw_commit), "{story}");
        assert!(number("SELECT last_value FROM runs") - runs <= 1, "it ran twice; {story}");
        outcomes.insert((outcome, rows));
        if !was_cut {
            break;
        }
    }
    let expected = [("committed", 3), ("connection", 0), ("outcome_unknown", 0), ("outcome_unknown", 3)];
    assert_eq!(outcomes, expected.map(|(outcome, rows)| (outcome.to_owned(), rows)).into());
}

/// The last line has the reply's outcome, and no COMMIT is sent without a line before it.
fn is_recorded(lines: &[Value], outcome: &str, saw_commit: bool) -> bool {
    match lines {
        [only] => only["outcome"] == outcome && !saw_commit,
        [first, last] => {
            first["outcome"] == "committing"
                && first["rows"] == json!([{"table": "public.item", "inserted": 3}])
                && last["outcome"] == outcome
                && last["call"] == first["call"]
        }
        _ => false,
    }
}

#[test]
fn a_commit_that_never_returns_is_unknown() {
    let cluster = crate::support::cluster::Cluster::start("");
    cluster.sql("CREATE TABLE item (n int)");
    cluster.configure("synchronous_standby_names = 'absent'");
    cluster.control("restart");
    let mut client = cluster.postgres().launch().env("PG_STATEMENT_TIMEOUT", 0).start();
    let id = client.begin_call("pg_execute", json!({"sql": "INSERT INTO item VALUES (1)"}));
    eventually("COMMIT waits", || cluster.postgres().sessions("state = 'active' AND query = 'COMMIT'") == 1);
    cluster.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'COMMIT'");
    let reply = client.receive();
    assert_eq!(
        (&reply["id"], &crate::support::client::content(&reply)["kind"]),
        (&json!(id), &json!("outcome_unknown"))
    );
    assert_eq!(cluster.sql("SELECT count(*) FROM item"), "1");
}
