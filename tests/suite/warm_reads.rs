//! A warm read trusts what its connection remembers about relations. It must see every change, and stay cheap.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Cluster, VERSION, database};
use crate::support::relay::Relay;
use serde_json::{Value, json};

/// The first call teaches the connection, and the second relies on that.
fn warm(client: &mut Client, arguments: Value) -> Value {
    let first = client.call("pg_query", arguments.clone());
    assert_eq!(client.call("pg_query", arguments), first);
    first
}

#[test]
fn each_change_between_two_reads_moves_the_mask() {
    let database = database();
    database.sql("CREATE TABLE vault (v text); CREATE TABLE plain (v text)");
    let mut client = database.launch().env("PG_MASK", "vault.v,renamed.v,hidden.t.v").start();
    let function = "CREATE FUNCTION s.f() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE s.t); END'";
    let view = "CREATE VIEW s.w AS TABLE s.t";
    for (setup, sql, change) in [
        ("", "TABLE s.t", "ALTER TABLE s.t RENAME v TO password"),
        ("", "TABLE s.t", "ALTER TABLE s.t ADD api_token text DEFAULT 'x'"),
        ("", "TABLE s.t", "DROP TABLE s.t; CREATE TABLE s.t AS SELECT 'x'::text AS password"),
        ("", "TABLE s.t", "ALTER TABLE s.t INHERIT vault"),
        ("ALTER TABLE s.t INHERIT plain", "TABLE s.t", "ALTER TABLE s.t NO INHERIT plain, INHERIT vault"),
        ("ALTER TABLE s.t INHERIT plain", "TABLE s.t", "ALTER TABLE plain INHERIT vault"),
        ("ALTER TABLE s.t ADD password bool DEFAULT true", "TABLE s.t", "ALTER TABLE s.t ALTER password TYPE text"),
        (view, "TABLE s.w", "ALTER TABLE s.t RENAME TO renamed"),
        (view, "TABLE s.w", "INSERT INTO vault VALUES ('x'); CREATE OR REPLACE VIEW s.w AS TABLE vault"),
        ("CREATE MATERIALIZED VIEW s.m AS TABLE s.t", "TABLE s.m", "ALTER TABLE s.t RENAME v TO password"),
        (function, "SELECT s.f()", "ALTER TABLE s.t RENAME v TO password"),
        ("CREATE VIEW public.w AS TABLE s.t", "TABLE w", "ALTER SCHEMA s RENAME TO hidden"),
    ] {
        database.sql(&format!(
            "DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 'x'::text AS v; {setup}"
        ));
        let before = warm(&mut client, json!({"sql": sql}));
        assert!(before["rows"][0][0] == "x" && before.get("masked").is_none(), "{change}: {before}");
        database.sql(change);
        let after = warm(&mut client, json!({"sql": sql}));
        assert!(after["rows"].to_string().contains("[masked]"), "{change}: {after}");
    }
}

#[test]
fn row_security_follows_each_change_between_two_reads() {
    let database = database();
    database.sql(
        "CREATE ROLE warm_reader; CREATE ROLE warm_owner; CREATE TABLE doc (id int); ALTER TABLE doc OWNER TO warm_owner;
         CREATE VIEW docs AS TABLE doc; ALTER VIEW docs OWNER TO warm_owner; GRANT SELECT ON doc, docs TO warm_reader",
    );
    let mut client = database.launch().start();
    for (change, binds_reader, binds_view) in [
        ("SELECT 1", false, false),
        ("ALTER TABLE doc ENABLE ROW LEVEL SECURITY", true, false),
        ("ALTER ROLE warm_reader BYPASSRLS", false, false),
        ("ALTER ROLE warm_reader NOBYPASSRLS", true, false),
        ("GRANT warm_owner TO warm_reader", false, false),
        ("ALTER TABLE doc FORCE ROW LEVEL SECURITY", true, true),
        ("ALTER ROLE warm_owner BYPASSRLS", true, false),
        ("ALTER TABLE doc DISABLE ROW LEVEL SECURITY", false, false),
    ] {
        database.sql(change);
        for (sql, is_bound) in [("TABLE doc", binds_reader), ("TABLE docs", binds_view)] {
            let result = warm(&mut client, json!({"sql": sql, "role": "warm_reader"}));
            assert_eq!(
                (&result["rows"], result.get("row_security").is_some()),
                (&json!([]), is_bound),
                "{change}: {sql}"
            );
        }
        assert!(client.query("TABLE doc").get("row_security").is_none(), "{change}");
    }
}

#[test]
fn only_a_change_costs_a_round_trip() {
    let database = database();
    database.sql(
        "CREATE TABLE parent (id int); CREATE TABLE child () INHERITS (parent); CREATE VIEW whole AS TABLE parent;
         CREATE TABLE secured (id int); ALTER TABLE secured ENABLE ROW LEVEL SECURITY",
    );
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    let usual = relay.round_trips(&mut client, "pg_query", &json!({"sql": "SELECT 1"}));
    for table in ["parent", "child", "whole", "secured"] {
        let arguments = json!({"sql": format!("TABLE {table}")});
        assert_eq!(relay.round_trips(&mut client, "pg_query", &arguments), usual, "{table}");
    }
}

#[test]
fn looking_at_the_schema_takes_two_round_trips() {
    let database = database();
    database.sql("CREATE TABLE maker (id int PRIMARY KEY); CREATE TABLE toy (maker int REFERENCES maker)");
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for (tool, arguments) in [
        ("pg_list_databases", json!({})),
        ("pg_list_schemas", json!({})),
        ("pg_list_tables", json!({"schema": "public"})),
        ("pg_describe_table", json!({"table": "PUBLIC.TOY"})),
        ("pg_schema", json!({})),
        ("pg_schema", json!({"tables": ["toy", "maker"], "schema": "public"})),
        ("pg_schema", json!({"search": "maker"})),
    ] {
        let trips = relay.round_trips(&mut client, tool, &arguments);
        assert!(trips <= 2, "{tool} {arguments}: {trips}");
    }
}

#[test]
fn finding_joins_takes_three_round_trips() {
    let database = database();
    database.sql(
        "CREATE TABLE maker (id int PRIMARY KEY); CREATE TABLE toy (id int PRIMARY KEY, maker int REFERENCES maker);
         CREATE TABLE sale (toy_id int)",
    );
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for arguments in [json!({"tables": ["toys", "MAKER"]}), json!({"tables": ["sale", "maker"], "via": ["toy"]})] {
        let trips = relay.round_trips(&mut client, "pg_join_path", &arguments);
        assert!(trips <= 3, "{arguments}: {trips}");
    }
}

#[test]
fn what_we_add_to_a_read_is_far_too_cheap_to_be_compiled() {
    let cluster = Cluster::start("log_statement = all");
    let database = cluster.postgres();
    database.sql("CREATE TABLE item AS SELECT 1 AS id");
    let mut client = database.launch().start();
    assert_like!(warm(&mut client, json!({"sql": "TABLE item"})), {"rows": [[1]]});
    // The log indents the further lines of a statement.
    let log = cluster.log().replace("\n\t", " ");
    let reads: Vec<&str> = log.lines().filter_map(|line| Some(&line[line.find("WITH \"mcp rows\"")?..])).collect();
    let is_full: Vec<bool> = reads.iter().map(|sql| sql.contains("RECURSIVE")).collect();
    assert_eq!(is_full, [true, false]);
    if *VERSION < 110000 {
        return;
    }
    let threshold: f64 = database.sql("SHOW jit_above_cost").trim().parse().unwrap();
    for sql in reads {
        let plan = database.sql(&format!("EXPLAIN {sql}"));
        let cost: f64 = plan.split_once("..").unwrap().1.split_once(' ').unwrap().0.parse().unwrap();
        assert!(cost < threshold / 10.0, "{plan}");
    }
}
