//! Sharing a server: its connections, its limits and its locks.

use crate::pattern::assert_like;
use crate::support::client::{Launch, SLOW};
use crate::support::cluster::{Cluster, SHARED, database, driver};
use crate::support::eventually;
use crate::support::relay::Relay;
use serde_json::json;
use std::time::{Duration, Instant};

#[test]
fn idle_connections_are_bounded_over_all_databases() {
    let databases = [database(), database(), database(), database()];
    SHARED.sql("CREATE ROLE visitor LOGIN; CREATE ROLE one_seat LOGIN CONNECTION LIMIT 1");
    for (role, kept) in
        [("visitor", format!("{} {}", databases[2].name, databases[3].name)), ("one_seat", databases[3].name.clone())]
    {
        let mut client = databases[0].launch().env("PG_USERNAME", role).env("PG_MAX_CONNECTIONS", 2).start();
        for database in &databases {
            assert_like!(client.call("pg_query", json!({"sql": "SELECT 1", "database": database.name})), {"rows": [[1]]});
        }
        let ours = format!(
            "SELECT string_agg(datname, ' ' ORDER BY backend_start) FROM pg_stat_activity WHERE usename = '{role}'"
        );
        eventually("only the last used are open", || SHARED.sql(&ours) == kept);
    }
}

#[test]
fn no_application_name_makes_a_server_a_pooler() {
    for name in ["café", "é", &"long".repeat(20)] {
        let mut client = Launch::new(SHARED.port).env("PGAPPNAME", name).start();
        assert_ne!(client.value("SHOW application_name"), "mcp-postgresql");
        assert_like!(client.call("pg_health", json!({})), {"pooler": false});
    }
}

#[test]
fn a_roles_lower_timeouts_hold_unless_ours_were_given() {
    let database = database();
    database.sql(
        "CREATE ROLE hurried LOGIN; ALTER ROLE hurried SET statement_timeout = '2s'; ALTER ROLE hurried SET lock_timeout = '100ms';
         CREATE ROLE patient LOGIN; ALTER ROLE patient SET statement_timeout = '1h';
         CREATE TABLE item (n int); ALTER TABLE item OWNER TO hurried",
    );
    let show = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout')";
    for (settings, expected) in [
        ("PG_USERNAME=hurried", ["2s", "100ms"]),
        ("PG_USERNAME=hurried PG_STATEMENT_TIMEOUT=30 PG_LOCK_TIMEOUT=4", ["30s", "4s"]),
        ("PG_USERNAME=patient", ["30s", "5s"]),
    ] {
        assert_like!(database.launch().with(settings).start().execute(show), {"rows": [expected]});
    }
    let mut client = database.launch().with("PG_USERNAME=hurried").start();
    assert_like!(client.query(SLOW), {"hint": "~statement_timeout for this role, 2 s"});
    let _reader = database.hold("BEGIN; TABLE item", "state = 'idle in transaction' AND query ~ 'item'");
    assert_like!(client.execute("VACUUM FULL item"), {"hint": "~lock_timeout for this role, 0.1 s"});
}

#[test]
fn a_caller_cannot_lift_a_roles_lower_timeouts() {
    let database = database();
    database.sql(
        "CREATE ROLE bounded LOGIN; ALTER ROLE bounded SET statement_timeout = '9s';
         ALTER ROLE bounded SET lock_timeout = '1s'",
    );
    let show = "SELECT current_setting('statement_timeout') || ' ' || current_setting('lock_timeout')";
    let refused = |most: &str| json!({"kind": "refused", "error": format!("~most is {most} s"), "statement_index": 0});
    let shown = |limits: &str| json!({"results": [{}, {"rows": [[limits]]}]});
    for (settings, sql, expected) in [
        ("", "SET LOCAL statement_timeout = '20s'", refused("9")),
        ("", "SET LOCAL lock_timeout = '3s'", refused("1")),
        ("", "SELECT set_config('lock_timeout', '3s', true)", refused("1")),
        ("", "DO $$ BEGIN SET LOCAL lock_timeout = '3s'; END $$", refused("1")),
        ("", "SET LOCAL statement_timeout = '8s'", shown("8s 1s")),
        ("PG_STATEMENT_TIMEOUT=0", "SET LOCAL statement_timeout = 0", refused("9")),
        ("PG_STATEMENT_TIMEOUT=30", "SET LOCAL statement_timeout = '20s'", shown("20s 1s")),
    ] {
        let mut client = database.launch().with(&format!("PG_USERNAME=bounded {settings}")).start();
        assert_like!(client.call("pg_execute_transaction", json!({"statements": [sql, show]})), expected);
    }
}

#[test]
fn a_wait_that_times_out_names_the_lock_and_its_holder() {
    let database = database();
    database.sql("CREATE TABLE item (n int); CREATE VIEW shown AS TABLE item; CREATE TABLE part AS SELECT 1 n");
    let mut holder = driver(SHARED.port, &database.name);
    let pid: i32 = holder.query_one("SELECT pg_backend_pid()", &[]).unwrap().get(0);
    holder.batch_execute("BEGIN; LOCK item; UPDATE part SET n = 2 /* private */").unwrap();
    let mut client = database.launch().with("PG_LOCK_TIMEOUT=2").start();
    for (tool, sql, lock, limit) in [
        ("pg_query", "TABLE shown", "AccessShareLock on public.item", "~PG_LOCK_TIMEOUT, 2 s"),
        ("pg_execute", "DELETE FROM part WHERE n = 1", "a row lock on public.part", "~PG_LOCK_TIMEOUT, 2 s"),
    ] {
        let result = client.call(tool, json!({"sql": sql}));
        assert_like!(result, {"kind": "timeout", "hint": format!("~waited for {lock}; pid {pid} (role postgres")});
        assert_like!(result, {"hint": limit});
        assert!(!result.to_string().contains("private"), "{result}");
    }
}

#[test]
fn writes_move_on_from_a_primary_that_turns_read_only() {
    let (first, second) = (Cluster::start(""), database());
    first.sql(&format!("CREATE DATABASE {}", second.name));
    second.sql("CREATE TABLE item (n int)");
    driver(first.port, &second.name).batch_execute("CREATE TABLE item (n int)").unwrap();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", first.port, SHARED.port);
    let mut client = Launch::unconnected()
        .with(&format!("postgres://{hosts}/{}?target_session_attrs=read-write", second.name))
        .start();
    assert_like!(client.execute("INSERT INTO item VALUES (1)"), {"committed": true});
    first.sql("ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()");
    eventually("it is read-only", || client.value("SHOW default_transaction_read_only") == "on");
    assert_like!(client.execute("INSERT INTO item VALUES (2)"), {"sqlstate": "25006", "hint": "~try again"});
    assert_like!(client.execute("INSERT INTO item VALUES (3)"), {"committed": true});
    assert_eq!(second.sql("TABLE item"), "3");
}

#[test]
fn a_silently_dropped_connection_costs_no_call() {
    let database = database();
    database.sql("CREATE TABLE item (n int)");
    let relay = Relay::start(SHARED.port);
    let mut client = relay.launch(&database).start();
    assert_eq!(client.value("SELECT 1"), 1);
    for (tool, sql) in [("pg_execute", "INSERT INTO item VALUES (1) RETURNING n"), ("pg_query", "TABLE item")] {
        client.finish_earlier_calls();
        relay.traffic().silenced_at = Some(Instant::now());
        // Long enough for the connection to count as idle.
        std::thread::sleep(Duration::from_millis(600));
        assert_like!(client.call(tool, json!({"sql": sql})), {"rows": [[1]]});
    }
}

#[test]
fn an_ordinary_role_learns_joins_from_a_view_of_a_locked_table() {
    let database = database();
    let role = format!("{}_joiner", database.name);
    database.sql(&format!(
        "CREATE TABLE ship (id int PRIMARY KEY); CREATE TABLE signal (heard int, token text); CREATE TABLE mast (n int);
         CREATE VIEW log AS SELECT n FROM mast, ship JOIN signal ON heard = id AND token = 'private';
         CREATE ROLE {role} LOGIN; GRANT SELECT ON ship, signal TO {role}"
    ));
    let mut holder = driver(SHARED.port, &database.name);
    holder.batch_execute("BEGIN; LOCK mast").unwrap();
    let result =
        database.launch().env("PG_USERNAME", &role).start().call("pg_join_path", json!({"tables": ["ship", "signal"]}));
    assert_like!(result, {"paths": [{"joins": [{"seen_in": "view log"}]}]});
    assert!(!result.to_string().contains("private"), "{result}");
}

#[test]
fn the_overview_of_a_schema_waits_for_no_lock() {
    let database = database();
    database.sql(
        "CREATE TABLE maker (id serial PRIMARY KEY CHECK (id > 0)); CREATE TABLE toy (maker int REFERENCES maker);
         CREATE VIEW shown AS TABLE toy",
    );
    let _holder = database.hold("BEGIN; LOCK maker, toy", "state = 'idle in transaction' AND query ~ 'LOCK'");
    let mut client = database.launch().with("PG_LOCK_TIMEOUT=1").start();
    assert_like!(client.call("pg_schema", json!({})), {"tables": [
        {"columns": "id int PK"}, {"name": "shown"}, {"columns": "maker int? -> maker(id)"}
    ]});
    assert_like!(client.call("pg_schema", json!({"search": "toy"})), {"matches": ["...", {"name": "toy"}]});
    assert_like!(client.call("pg_describe_table", json!({"table": "shown"})), {"kind": "timeout"});
}
