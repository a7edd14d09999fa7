//! Cancellation, signals, and servers that never answer. Statements here would run for far longer than
//! the tests wait, so ending at all shows that they were stopped.

use crate::pattern::assert_like;
use crate::support::client::{Launch, SLOW, content};
use crate::support::cluster::{Cluster, database};
use crate::support::{eventually, signal};
use serde_json::json;
use std::io::Write;
use std::process::Stdio;

/// One of the slow statements is executing, and not merely being parsed.
pub const RUNNING: &str = "state = 'active' AND query ~ 'generate_series|stubborn' AND now() - query_start > '100 ms'";

pub const STUBBORN: &str = "CREATE FUNCTION stubborn() RETURNS int LANGUAGE plpgsql AS
    $$ BEGIN LOOP BEGIN PERFORM pg_sleep(100); EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END $$";

#[test]
fn a_cancelled_call_stops_rolls_back_and_gets_no_reply() {
    let database = database();
    database.sql(&format!("CREATE TABLE item (n bigint); {STUBBORN}"));
    let mut client = database.launch().env("PG_STATEMENT_TIMEOUT", 0).start();
    for (tool, arguments) in [
        ("pg_query", json!({"sql": SLOW})),
        ("pg_query", json!({"sql": "SELECT stubborn()"})),
        (
            "pg_execute_transaction",
            json!({"statements": ["INSERT INTO item VALUES (1)", format!("INSERT INTO item {SLOW}")]}),
        ),
    ] {
        let running = client.begin_call(tool, arguments);
        let queued = client.begin_call("pg_execute", json!({"sql": "INSERT INTO item VALUES (2)"}));
        eventually("it runs", || database.sessions(RUNNING) == 1);
        client.cancel(queued);
        client.cancel(999);
        client.cancel(running);
        assert_eq!(client.value("SELECT count(*) FROM item"), 0);
        eventually("it has stopped", || database.sessions(RUNNING) == 0);
    }
}

#[test]
fn only_what_needs_no_database_overtakes_and_only_a_long_call() {
    let database = database();
    let mut client = database.launch().env("PG_STATEMENT_TIMEOUT", 0).start();
    let slow = client.begin_call("pg_query", json!({"sql": SLOW}));
    let list = client.begin("resources/list", json!({}));
    for method in ["ping", "tools/list", "resources/templates/list"] {
        assert_like!(client.request(method, json!({})), {"result": {}});
    }
    assert_like!(client.request("prompts/list", json!({})), {"error": {"code": -32601}});
    client.cancel(slow);
    assert_eq!(client.receive()["id"], list);
    let ids = [client.begin("tools/list", json!({})), client.begin("ping", json!({}))];
    assert_eq!([client.receive()["id"].clone(), client.receive()["id"].clone()], ids);
}

#[test]
fn nothing_overtakes_in_a_request_file() {
    let database = database();
    for count in [3, 1500] {
        let slow = json!({"name": "pg_query", "arguments": {"sql": SLOW}});
        let mut file = format!("{}\n", json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": slow}));
        for id in 1..count {
            let method = if id == 1 { "tools/list" } else { "ping" };
            file += &format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method}));
        }
        let replies = database.launch().env("PG_STATEMENT_TIMEOUT", 1).feed(file).replies();
        assert!(replies.iter().map(|reply| reply["id"].as_u64().unwrap()).eq(0..count));
    }
}

#[test]
fn signals_and_a_closed_stdout_cancel_and_exit() {
    let database = database();
    for (name, status) in [("TERM", 143), ("INT", 130), ("stdout", 141)] {
        let mut launch = database.launch().env("PG_STATEMENT_TIMEOUT", 0);
        let mut child = launch.0.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pg_query", "arguments": {"sql": SLOW}}});
        writeln!(child.stdin.as_ref().unwrap(), "{call}").unwrap();
        eventually("it runs", || database.sessions(RUNNING) == 1);
        if name == "stdout" {
            child.stdout = None
        } else {
            signal(child.id(), name)
        }
        eventually("the process has ended", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(status));
        eventually("the query has stopped", || database.sessions(RUNNING) == 0);
    }
}

#[test]
fn timeouts_cost_one_call() {
    let database = database();
    database.sql(&format!("CREATE TABLE item (n int); {STUBBORN}"));
    let mut client = database.launch().with("PG_STATEMENT_TIMEOUT=2 PG_LOCK_TIMEOUT=1").start();
    assert_like!(client.query(SLOW), {"kind": "timeout", "sqlstate": "57014"});
    assert_like!(client.execute("INSERT INTO item SELECT stubborn()"), {"kind": "timeout"});
    eventually("the backend has gone", || database.sessions(RUNNING) == 0);
    let _reader = database.hold("BEGIN; TABLE item", "state = 'idle in transaction' AND query ~ 'item'");
    assert_like!(client.execute("ALTER TABLE item ADD m int"), {"kind": "timeout", "sqlstate": "55P03"});
    assert_like!(client.execute("VACUUM FULL item"), {"kind": "timeout", "sqlstate": "55P03"});
    assert_eq!(client.value("SELECT count(*) FROM item"), 0);
}

#[test]
fn a_frozen_backend_costs_one_call_and_never_commits_it() {
    // Its own cluster, since a stopped process holds up CREATE DATABASE.
    let cluster = Cluster::start("");
    cluster.sql("CREATE TABLE item (n bigint)");
    let mut client = cluster.postgres().launch().with("PG_STATEMENT_TIMEOUT=2 PG_MAX_CONNECTIONS=1").start();
    let backend = client.value("SELECT pg_backend_pid()");
    client.begin_call("pg_execute", json!({"sql": format!("INSERT INTO item {SLOW}")}));
    eventually("it runs", || cluster.postgres().sessions(RUNNING) == 1);
    signal(&backend, "STOP");
    let (result, next) = (content(&client.receive()), client.query("SELECT 1"));
    signal(&backend, "CONT");
    assert_like!(result, {"kind": "timeout", "error": "~nothing was committed"});
    assert_like!(result, {"error": format!("~may still be running as pid {backend}")});
    assert_like!(next, {"rows": [[1]]});
    eventually("the backend has gone", || cluster.postgres().sessions(&format!("pid = {backend}")) == 0);
    assert_eq!(cluster.sql("SELECT count(*) FROM item"), "0");
}

#[test]
fn a_silent_listener_delays_neither_the_handshake_nor_the_next_call() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let launch = || Launch::new(listener.local_addr().unwrap().port());
    let mut client = launch().env("PG_CONNECT_TIMEOUT", 1).start();
    for _ in 0..2 {
        assert_like!(client.query("SELECT 1"), {"kind": "connection", "error": "~PG_CONNECT_TIMEOUT"});
    }
    let mut client = launch().env("PG_CONNECT_TIMEOUT", 0).start().initialize("2025-11-25", json!({}));
    let waiting = client.begin_call("pg_health", json!({}));
    client.request("ping", json!({}));
    client.cancel(waiting);
    assert_like!(content(&client.request("tools/call", json!({"name": "pg_query"}))), {"kind": "arguments"});
}
