//! A warm read trusts what its connection remembers about relations. It must see every change, and stay cheap.

use crate::pattern::assert_like;
use crate::support::client::{Client, content};
use crate::support::cluster::{Cluster, VERSION, database};
use crate::support::eventually;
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
    let composite = "CREATE TYPE s.c AS (v text); ALTER TABLE s.t ADD c s.c DEFAULT ROW('x')";
    let picks = "CREATE OR REPLACE VIEW s.w AS SELECT json_build_object('host', v, 'pass' || 'word', v) ->> 'host' AS v FROM s.t";
    let generated = "ALTER TABLE s.t ADD password text DEFAULT 'y', ADD g text GENERATED ALWAYS AS (v) STORED";
    let regenerated = (generated, "SELECT g FROM s.t", "ALTER TABLE s.t ALTER g SET EXPRESSION AS (password)");
    for (setup, sql, change) in (*VERSION >= 170000).then_some(regenerated).into_iter().chain([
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
        (composite, "SELECT trim(c::text, '()') FROM s.t", "ALTER TYPE s.c RENAME ATTRIBUTE v TO password"),
        (picks, "TABLE s.w", &picks.replace("'host'", "'password'")),
        ("CREATE VIEW public.w AS TABLE s.t", "TABLE w", "ALTER SCHEMA s RENAME TO hidden"),
    ]) {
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

/// That changes no row of pg_class or pg_attribute.
#[test]
fn replacing_a_views_rule_moves_the_mask() {
    let database = database();
    database.sql(
        r#"CREATE TABLE site AS SELECT '{"host": "h", "password": "p"}'::json AS login;
           CREATE VIEW shown AS SELECT login ->> 'host' AS v FROM site"#,
    );
    let mut client = database.launch().start();
    assert_like!(warm(&mut client, json!({"sql": "TABLE shown"})), {"rows": [["h"]]});
    database.sql(r#"CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO shown DO INSTEAD SELECT login ->> 'password' AS v FROM site"#);
    assert_like!(warm(&mut client, json!({"sql": "TABLE shown"})), {"rows": [["[masked]"]]});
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
fn looking_at_the_schema_takes_few_round_trips() {
    let database = database();
    database.sql("CREATE TABLE maker (id int PRIMARY KEY); CREATE TABLE toy (maker int REFERENCES maker)");
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for (most, tool, arguments) in [
        (1, "pg_health", json!({})),
        (2, "pg_list_databases", json!({})),
        (1, "pg_list_schemas", json!({})),
        (1, "pg_list_tables", json!({"schema": "public"})),
        (1, "pg_describe_table", json!({"table": "PUBLIC.TOY"})),
        (10, "pg_describe_table", json!({"table": "toy", "values": true})),
        (1, "pg_schema", json!({})),
        (1, "pg_schema", json!({"tables": ["toy", "maker"], "schema": "public"})),
        (1, "pg_schema", json!({"search": "maker"})),
    ] {
        let trips = relay.round_trips(&mut client, tool, &arguments);
        assert!(trips <= most, "{tool} {arguments}: {trips}");
    }
}

#[test]
fn finding_joins_takes_two_round_trips() {
    let database = database();
    database.sql(
        "CREATE TABLE maker (id int PRIMARY KEY); CREATE TABLE toy (id int PRIMARY KEY, maker int REFERENCES maker);
         CREATE TABLE sale (toy_id int); CREATE VIEW sold AS SELECT maker FROM sale JOIN toy ON id = toy_id",
    );
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for arguments in [json!({"tables": ["toys", "MAKER"]}), json!({"tables": ["sale", "maker"], "via": ["toy"]})] {
        let trips = relay.round_trips(&mut client, "pg_join_path", &arguments);
        assert!(trips <= 2, "{arguments}: {trips}");
    }
}

#[test]
fn what_we_add_to_a_read_is_far_too_cheap_to_be_compiled() {
    let cluster = Cluster::start("log_statement = all");
    let database = cluster.postgres();
    database.sql("CREATE TABLE item AS SELECT 1 AS id");
    let mut client = database.launch().start();
    // With a semicolon it all travels in one statement, which is the dearest form.
    assert_like!(warm(&mut client, json!({"sql": "TABLE /* ; */ item"})), {"rows": [[1]]});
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

#[test]
fn a_backend_plans_each_of_our_questions_once() {
    let database = database();
    database.sql("CREATE TABLE one AS SELECT 1 AS id; CREATE TABLE two AS SELECT 2 AS id");
    let mut client = database.launch().start();
    let kept =
        "SELECT string_agg(name, ' ' ORDER BY name) || min(prepare_time) FROM pg_prepared_statements WHERE from_sql";
    warm(&mut client, json!({"sql": "TABLE one"}));
    let before = client.value(kept);
    assert_eq!(before.as_str().unwrap().matches("mcp_").count(), 2, "{before}");
    assert_like!(client.query("SELECT 1 / (id - 1) FROM one"), {"sqlstate": "22012"});
    client.execute("INSERT INTO two VALUES (3)");
    assert_like!(warm(&mut client, json!({"sql": "TABLE two"})), {"rows": [[2], [3]]});
    assert_eq!(client.value(kept), before);
}

#[test]
fn masks_hold_after_a_function_removes_our_prepared_questions() {
    let database = database();
    database.sql(
        "CREATE TABLE login AS SELECT 'x'::text AS password;
         CREATE FUNCTION forget() RETURNS int LANGUAGE plpgsql AS $$ DECLARE name text; BEGIN
             FOR name IN SELECT s.name FROM pg_prepared_statements s WHERE from_sql LOOP EXECUTE 'DEALLOCATE ' || name; END LOOP;
             RETURN 1;
         END $$;
         CREATE FUNCTION complain() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
             RAISE '%', (SELECT min(name) FROM pg_prepared_statements WHERE from_sql) USING ERRCODE = '26000';
         END $$",
    );
    let mut client = database.launch().start();
    client.query("SELECT 1");
    assert_like!(client.query("SELECT complain()"), {"sqlstate": "26000"});
    for tool in ["pg_query", "pg_execute"] {
        let mut client = database.launch().start();
        warm(&mut client, json!({"sql": "TABLE login"}));
        assert_like!(client.call(tool, json!({"sql": "SELECT forget()"})), {"rows": [[1]]});
        assert_like!(warm(&mut client, json!({"sql": "TABLE login"})), {"rows": [["[masked]"]]});
    }
}

#[test]
fn a_reloaded_time_limit_holds_for_the_next_read() {
    let cluster = Cluster::start("");
    let mut client = cluster.postgres().launch().start();
    let pid = client.value("SELECT pg_backend_pid()");
    for (servers, in_force) in [("7s", "7s"), ("1500ms", "1500ms"), ("1h", "30s"), ("9s", "9s"), ("0", "30s")] {
        cluster.sql(&format!("ALTER SYSTEM SET statement_timeout = '{servers}';\nSELECT pg_reload_conf()"));
        // The postmaster signals the backends that exist before it starts another.
        eventually("the server has reloaded", || cluster.sql("SHOW statement_timeout").trim() == servers);
        let limit = client.query("SELECT current_setting('statement_timeout'), pg_backend_pid()");
        assert_eq!(limit["rows"], json!([[in_force, pid]]), "{servers}");
    }
}

/// Sends the calls in one piece, so that each is waiting when the one before it ends.
fn back_to_back(client: &mut Client, calls: &[Value]) -> Vec<Value> {
    let request = |arguments| json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": "pg_query", "arguments": arguments}});
    client.send_bytes(calls.iter().map(|call| format!("{}\n", request(call))).collect::<String>().as_bytes());
    calls.iter().map(|_| content(&client.receive())).collect()
}

#[test]
fn a_read_that_follows_another_takes_three_round_trips_in_all() {
    let cluster = Cluster::start("log_statement = all");
    let mut client = cluster.postgres().launch().start();
    let sql = "SELECT 1 WHERE (? IS NULL OR 1 = ?) AND (? IS NULL OR 2 = ?) AND (? IS NULL OR 3 = ?)";
    let calls = vec![json!({"sql": sql, "params": [null, null, 2, 2, 3, 3]}); 50];
    assert!(back_to_back(&mut client, &calls).iter().all(|result| result["rows"] == json!([[1]])));
    client.finish_earlier_calls();
    let log = cluster.log();
    let resets = log.lines().filter(|line| line.contains("statement: ROLLBACK;"));
    let (shared, alone): (Vec<&str>, Vec<&str>) = resets.partition(|line| line.contains("BEGIN READ ONLY"));
    assert_eq!(shared.len() + alone.len(), calls.len());
    // A busy machine may keep the reader from a few lines for too long.
    assert!(shared.len() > 40, "{}", shared.len());
}

#[test]
fn nothing_of_a_read_reaches_the_one_that_follows_at_once() {
    let (database, other) = (database(), database());
    database.sql(
        "CREATE ROLE fleeting; CREATE TABLE item (id int);
         CREATE FUNCTION hold() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_lock(7)'",
    );
    let state = "SELECT current_user::text, current_setting('TimeZone') = 'Asia/Tokyo', current_database()::text, \
         (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND (locktype = 'advisory' OR relation > 16383))";
    let mut client = database.launch().start();
    for first in [
        json!({"sql": "SELECT hold(), (TABLE item)"}),
        json!({"sql": "SELECT 1", "role": "fleeting", "settings": ["TimeZone=Asia/Tokyo"]}),
        json!({"sql": "SELECT hold(), 1 / (SELECT count(*) FROM item)"}),
        json!({"sql": "SELECT 1", "database": other.name}),
    ] {
        let results = back_to_back(&mut client, &[first.clone(), json!({"sql": state})]);
        assert_eq!(results[1]["rows"], json!([["postgres", false, database.name, 0]]), "{first}");
    }
    // A call that never reaches the server does not leave the one before it open.
    back_to_back(&mut client, &[json!({"sql": "TABLE item"}), json!({"sql": "DROP TABLE item"})]);
    database.sql("BEGIN; LOCK item NOWAIT; COMMIT");
}

#[test]
fn a_serializable_read_that_follows_another_is_known_to_be_read_only() {
    // With no writer about, a read-only transaction takes no predicate locks.
    let cluster = Cluster::start("default_transaction_isolation = serializable\nautovacuum = off");
    cluster.sql("CREATE TABLE item AS SELECT 1 AS id");
    let sql = "SELECT (TABLE item), (SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock'), now()";
    let results = back_to_back(&mut cluster.postgres().launch().start(), &vec![json!({"sql": sql}); 5]);
    for pair in results.windows(2) {
        assert_eq!(pair[1]["rows"][0][1], 0, "{}", pair[1]);
        assert_ne!(pair[0]["rows"][0][2], pair[1]["rows"][0][2]);
    }
}

#[test]
fn a_result_that_is_cut_fetches_little_more_than_it_shows() {
    let database = database();
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for (cell, columns, most_bytes) in [
        ("repeat('x', 9000)", 1, 400_000),
        ("repeat('🐘', 9000)", 3, 400_000),
        ("repeat('x', 250)::varchar(250)", 100, 400_000),
        ("g::int8", 1000, 400_000),
        ("to_json(repeat('x', 9000))", 120, 2_000_000),
    ] {
        let sql = format!("SELECT g, {} FROM generate_series(1, 300) g", vec![cell; columns].join(", "));
        let mut offset = 0;
        for _ in 0..3 {
            relay.reset(None);
            let page = client.call("pg_query", json!({"sql": sql, "offset": offset}));
            let bytes = relay.traffic().bytes_from_server;
            // The second page has to pass over the first.
            assert!(bytes < if offset == 0 { most_bytes } else { 2 * most_bytes }, "{cell} from {offset}: {bytes}");
            assert_eq!(page["rows"][0][0], offset + 1, "{cell}");
            offset = page["next_offset"].as_u64().unwrap();
        }
    }
}

/// Masks make rows short, so that all that were fetched fit.
#[test]
fn rows_that_stop_short_of_the_limit_say_that_more_exist() {
    let database = database();
    database.sql("CREATE TABLE login AS SELECT g AS id, repeat('x', 8000) AS password FROM generate_series(1, 50) g");
    let mut client = database.launch().start();
    let (mut ids, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page = client.call("pg_query", json!({"sql": "TABLE login ORDER BY id", "offset": offset}));
        ids.extend(page["rows"].as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap()));
        offset = page["next_offset"].clone();
    }
    assert_eq!(ids, (1..=50).collect::<Vec<u64>>());
}
