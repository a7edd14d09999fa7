//! Causes each finding, and checks that it is found. Most are about a whole cluster, so each test has its own.

use crate::pattern::{assert_like, matches};
use crate::support::client::Client;
use crate::support::cluster::{Cluster, Database, SAFE_SETTINGS, VERSION, database};
use crate::support::eventually;
use serde_json::{Value, json};

const IDLE: &str = "state = 'idle in transaction' AND query !~ '^BEGIN'";

/// The findings of a topic that must be checked in full. One whose SQL fails has no findings either, and only
/// `not_checked` tells the two apart.
#[track_caller]
pub fn findings(client: &mut Client, topic: &str) -> Vec<Value> {
    let result = client.call("pg_diagnose", json!({"topic": topic}));
    assert_like!(result, {"findings": ["..."], "not_checked": "!"});
    result["findings"].as_array().unwrap().clone()
}

/// Statistics arrive a moment late, so this asks until a finding has these words.
#[track_caller]
pub fn finding(client: &mut Client, topic: &str, words: &str) -> Value {
    let mut found = None;
    eventually(&format!("{topic} reports {words}"), || {
        let pattern = json!({"finding": format!("~{words}")});
        found = findings(client, topic).into_iter().find(|each| matches(Some(each), &pattern));
        found.is_some()
    });
    found.unwrap()
}

/// Applies the finding's own fix, and waits for it to go.
#[track_caller]
fn cure(database: &Database, client: &mut Client, topic: &str, words: &str) {
    database.sql(finding(client, topic, words)["fix"].as_str().unwrap());
    eventually("it is cured", || !json!(findings(client, topic)).to_string().contains(words));
}

#[test]
fn a_healthy_database_yields_nothing() {
    let cluster = Cluster::start(SAFE_SETTINGS);
    cluster.sql(
        "CREATE TABLE maker (id serial PRIMARY KEY); CREATE TABLE toy (id serial PRIMARY KEY, maker int REFERENCES maker, name text UNIQUE);
         CREATE INDEX ON toy (maker); INSERT INTO maker DEFAULT VALUES; INSERT INTO toy (maker) SELECT 1 FROM generate_series(1, 5000); VACUUM ANALYZE",
    );
    let mut client = cluster.postgres().launch().start();
    assert_like!(client.call("pg_diagnose", json!({})), {"findings": [], "not_checked": ["...", "~queries: pg_stat_statements is not installed"]});
    let mut topics = vec!["activity", "indexes", "vacuum", "replication", "storage", "partitions", "settings"];
    if *VERSION >= 90600 {
        topics.push("locks");
    }
    if *VERSION >= 100000 {
        topics.push("sequences");
    }
    for topic in topics {
        assert_like!(json!(findings(&mut client, topic)), []);
    }
    assert_like!(client.call("pg_diagnose", json!({"topic": "queries"})), {"findings": [], "not_checked": ["~is not installed"]});
}

#[test]
fn locks_name_the_root_blocker() {
    let cluster = Cluster::start(SAFE_SETTINGS);
    let database = cluster.postgres();
    database.sql("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item VALUES (1)");
    let waiting = "pid IN (SELECT pid FROM pg_locks WHERE NOT granted)";
    let _root = database.hold("BEGIN; UPDATE item SET id = 2", IDLE);
    let _queue = [database.hold("ALTER TABLE item ADD n int", waiting), database.hold("SELECT * FROM item", waiting)];
    // Just after a reply, our own session is idle in its transaction too.
    let pid: i32 = database.sql(&format!("SELECT pid FROM pg_stat_activity WHERE {IDLE}")).parse().unwrap();
    let mut client = database.launch().start();
    let result = client.call("pg_diagnose", json!({}));
    if *VERSION < 90600 {
        return assert_like!(result, {"not_checked": ["...", "~2 session(s) wait for a lock"]});
    }
    assert_like!(result["findings"][0], {"topic": "locks", "finding": "~blocks 2 session(s) on public.item", "evidence": {
        "pid": pid, "state": "idle in transaction", "query": "~UPDATE item",
        "blocks": [{"query": "~ALTER", "relation": "public.item", "blocks": [{"query": "~SELECT"}]}],
    }});
    assert_like!(result, {"not_checked": ["~pg_stat_statements"]});
    cure(&database, &mut client, "locks", "blocks 2");
}

#[test]
fn old_transactions_and_scarce_connections_are_found() {
    let cluster = Cluster::start("max_connections = 10\nmax_prepared_transactions = 1");
    let database = cluster.postgres();
    database.sql("BEGIN; PREPARE TRANSACTION 'it''s'");
    let _sleeping = database.hold("SELECT pg_sleep(100)", "state = 'active'");
    let _idle: Vec<_> = (0..4).map(|_| database.hold("BEGIN; SELECT 1", IDLE)).collect();
    let mut client = database.launch().start();
    finding(&mut client, "activity", "of 7 connections are in use");
    finding(&mut client, "activity", "idle in a transaction");
    cure(&database, &mut client, "activity", "was prepared");
    assert_like!(finding(&mut client, "activity", "has been running one statement"), {"fix": "~pg_cancel_backend", "evidence": {"query": "~pg_sleep"}});
}

#[test]
fn slow_queries_are_found_where_the_extension_is() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    let is_installed = database.try_extension("pg_stat_statements");
    let mut client = database.launch().start();
    assert_like!(client.call("pg_diagnose", json!({"topic": "queries"})), {"findings": [], "not_checked": ["~shared_preload_libraries"]});
    if is_installed {
        cluster.configure("shared_preload_libraries = 'pg_stat_statements'");
        cluster.control("restart");
        database.sql("SELECT pg_sleep(0.6); CREATE ROLE ada PASSWORD 'private'");
        assert_like!(finding(&mut client, "queries", "on average"), {"evidence": {"query": "~pg_sleep", "calls": 1}});
        let result = client.call("pg_diagnose", json!({"topic": "queries"}));
        assert_like!(result, {"findings": ["...", {"evidence": {"query": "~pg_sleep"}}]});
        assert!(!result.to_string().contains("private"), "{result}");
    }
}

#[test]
fn a_load_that_is_counted_after_its_analyze_is_neither_doubled_nor_stale() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    database.sql(
        "BEGIN; CREATE TABLE owner (id int PRIMARY KEY); INSERT INTO owner VALUES (1);
         CREATE TABLE item (owner int REFERENCES owner); INSERT INTO item SELECT 1 FROM generate_series(1, 20000); COMMIT;
         ANALYZE item; UPDATE item SET owner = 1 WHERE ctid < '(2,1)'",
    );
    eventually("the update is counted", || database.sql("SELECT pg_stat_get_tuples_updated('item'::regclass)") != "0");
    let found = database.launch().start().call("pg_diagnose", json!({}));
    assert_like!(found["findings"], ["...", {"evidence": {"estimated_rows": 20000}}]);
    assert!(!found.to_string().contains("stale"), "{found}");
}

#[test]
fn undone_vacuuming_is_found_and_its_fixes_work() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    database.sql("CREATE TABLE item AS SELECT g, repeat('x', 200) FROM generate_series(1, 40000) g");
    let mut client = database.launch().start();
    cure(&database, &mut client, "vacuum", "stale statistics");
    database.sql("INSERT INTO item TABLE item");
    cure(&database, &mut client, "vacuum", "stale statistics");
    database.sql("DELETE FROM item WHERE g % 10 > 0");
    cure(&database, &mut client, "vacuum", "dead rows");
    assert_like!(client.call("pg_diagnose", json!({"topic": "storage"})), {"largest_tables": [{"table": "public.item"}]});
    cure(&database, &mut client, "storage", "is bloated");

    database.sql("UPDATE pg_database SET datfrozenxid = '3000000000' WHERE datname = 'template1'");
    assert_like!(finding(&mut client, "vacuum", "wraparound"), {"severity": "critical"});
    assert_like!(client.call("pg_diagnose", json!({}))["findings"][0], {"severity": "critical"});
}

#[test]
fn sequences_that_run_out_are_found_and_their_fixes_work() {
    let database = database();
    let mut client = database.launch().start();
    if *VERSION < 100000 {
        return assert_like!(client.call("pg_diagnose", json!({"topic": "sequences"})), {"not_checked": ["~needs PostgreSQL 10"]});
    }
    database.sql(
        "CREATE TABLE a (id serial); SELECT setval('a_id_seq', 2000000000);
         CREATE SEQUENCE wide; CREATE TABLE b (id smallint DEFAULT nextval('wide')); SELECT setval('wide', 26000);
         CREATE SEQUENCE down INCREMENT -1 MINVALUE -100; SELECT setval('down', -99); CREATE SEQUENCE wheel MAXVALUE 9 CYCLE; SELECT setval('wheel', 9)",
    );
    for words in ["a_id_seq has used 93%", "wide has used 79%", "down has used 98%"] {
        cure(&database, &mut client, "sequences", words);
    }
    assert_like!(json!(findings(&mut client, "sequences")), []);
}

#[test]
fn lag_and_idle_slots_are_found() {
    let primary = Cluster::start("");
    let standby = primary.standby();
    let (mut client, mut on_standby) = (primary.postgres().launch().start(), standby.postgres().launch().start());
    primary.sql("SELECT pg_create_physical_replication_slot('forgotten')");
    cure(&primary.postgres(), &mut client, "replication", "forgotten is inactive");

    standby.sql(if *VERSION >= 100000 { "SELECT pg_wal_replay_pause()" } else { "SELECT pg_xlog_replay_pause()" });
    primary.sql("CREATE TABLE item AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)");
    finding(&mut client, "replication", "lags");
    finding(&mut on_standby, "replication", "has paused");
}
