//! A read takes one round trip, sees every change to the catalog, runs once, and leaves nothing behind.

use crate::pattern::assert_like;
use crate::support::client::{Client, content};
use crate::support::cluster::{Cluster, SHARED, VERSION, database};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::{Value, json};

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
        let before = client.call("pg_query", json!({"sql": sql}));
        assert!(before["rows"][0][0] == "x" && before.get("masked").is_none(), "{change}: {before}");
        database.sql(change);
        let after = client.call("pg_query", json!({"sql": sql}));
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
    assert_like!(client.call("pg_query", json!({"sql": "TABLE shown"})), {"rows": [["h"]]});
    database.sql(r#"CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO shown DO INSTEAD SELECT login ->> 'password' AS v FROM site"#);
    assert_like!(client.call("pg_query", json!({"sql": "TABLE shown"})), {"rows": [["[masked]"]]});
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
            let result = client.call("pg_query", json!({"sql": sql, "role": "warm_reader"}));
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
fn a_read_takes_one_round_trip_and_each_step_one_more() {
    let database = database();
    database.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN code AS text; CREATE ROLE tripper;
         CREATE TABLE parent (id int, mood mood, code code); CREATE TABLE child () INHERITS (parent);
         CREATE VIEW whole AS TABLE parent; CREATE TABLE login (id int, password text);
         CREATE TABLE secured (id int); ALTER TABLE secured ENABLE ROW LEVEL SECURITY; GRANT SELECT ON secured TO tripper",
    );
    let pooler = PgBouncer::start(&database, "");
    for (port, name) in [(database.cluster.port, &*database.name), (pooler.port, "postgres")] {
        let relay = Relay::start(port);
        let mut client = relay.launch(&database).env("PG_DATABASE", name).start();
        let filter = "SELECT id + ? FROM parent WHERE id = ANY(?) AND mood = ? AND code LIKE ? LIMIT ?";
        for (trips, arguments) in [
            (1, json!({"sql": "SELECT now()"})),
            (1, json!({"sql": "TABLE parent"})),
            (1, json!({"sql": filter, "params": [1.5, [1, 2], "ok", "a\\_%", 5]})),
            (1, json!({"sql": "SELECT ?", "params": [{"type": "date", "value": "2025-01-31"}]})),
            (1, json!({"sql": "TABLE secured", "role": "tripper", "settings": ["app.tenant=7", "TimeZone=UTC"]})),
            (2, json!({"sql": "SELECT ';' FROM parent"})),
            (2, json!({"sql": "TABLE login"})),
            (2, json!({"sql": "SELECT count(*), max(password) FROM login"})),
            (2, json!({"sql": "TABLE whole"})),
            (2, json!({"sql": "TABLE child"})),
            (2, json!({"sql": "SELECT 'ok'::mood"})),
        ] {
            // An older server needs BEGIN to go ahead, and one before 12 a prepare too. Behind a pooler, preparing
            // with custom types uses the connection up, so the next read logs in and looks them up again.
            let most = match *VERSION {
                130000.. => trips,
                120000.. => trips + 1,
                _ if port == pooler.port => trips + 10,
                _ => trips + 5,
            };
            let taken = relay.round_trips(&mut client, "pg_query", &arguments);
            assert!(taken <= most, "{arguments} on {name}: {taken}");
        }
    }
}

#[test]
fn a_statement_runs_once_unless_a_row_is_huge() {
    let cluster = Cluster::start("");
    cluster.sql("CREATE FUNCTION mark(name text) RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE LOG 'ran %.', name; RETURN 0; END$$");
    let mut client = cluster.postgres().launch().start();
    for (name, value, runs, expected) in [
        ("large", "repeat('x', 900000)", 1, json!({"cut_cells": 1})),
        ("failing", "1 / (random() * 0)::int", 1, json!({"sqlstate": "22012"})),
        ("ended", "bye()", 1, json!({"kind": "connection"})),
        ("huge", "repeat('x', 3000000)", if *VERSION >= 120000 { 2 } else { 1 }, json!({"cut_cells": 1})),
    ] {
        cluster.sql("CREATE OR REPLACE FUNCTION bye() RETURNS bool LANGUAGE sql AS 'SELECT pg_terminate_backend(pg_backend_pid())'");
        assert_like!(client.query(&format!("SELECT mark('{name}'), {value}")), expected);
        assert_eq!(cluster.log().matches(&format!("ran {name}.")).count(), runs, "{name}");
    }
    // A connection that was idle has three seconds to show that it is alive, which a slow statement must not fail.
    cluster.sql("CREATE FUNCTION nap() RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(3.5)'");
    std::thread::sleep(std::time::Duration::from_millis(700));
    assert_like!(client.query("SELECT mark('slow'), nap()"), {"row_count": 1, "notices": "!"});
    assert_eq!(cluster.log().matches("ran slow.").count(), 1);
}

#[test]
fn a_dba_sees_the_read_and_no_new_statements_for_it() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    let has_statistics = database.try_extension("pg_stat_statements");
    if has_statistics {
        cluster.configure("shared_preload_libraries = 'pg_stat_statements'");
        cluster.control("restart");
    }
    let pooler = PgBouncer::start(&database, "");
    for mut client in [database.launch().start(), pooler.launch().start()] {
        let mut read = |number: usize| {
            let sql = format!("SELECT query, {number} AS marker FROM pg_stat_activity WHERE pid = pg_backend_pid()");
            client.call("pg_query", json!({"sql": sql, "role": "postgres", "settings": ["app.tenant=7"]}))
        };
        assert_like!(read(0), {"rows": [["~0 AS marker", 0]]});
        let count = || database.sql("SELECT count(*) FROM pg_stat_statements WHERE query ~ 'BEGIN'");
        let before = has_statistics.then(count);
        assert_like!(read(1), {"rows": [["~1 AS marker", 1]]});
        assert_eq!(has_statistics.then(count), before);
    }
}

#[test]
fn a_byte_that_is_not_utf8_is_replaced_in_rows() {
    let (database, directory) = (SHARED.database("ENCODING 'SQL_ASCII'"), tempfile::tempdir().unwrap());
    database.sql(r"CREATE TABLE t AS SELECT 1 AS id, E'caf\xe9 界'::text AS name");
    let mut client = database.launch().env("PG_EXPORT_DIR", directory.path().display()).start();
    assert_like!(client.query("TABLE t"), {"rows": [[1, "caf\u{fffd} 界"]]});
    let huge = client.value("SELECT repeat(name, 500000) FROM t");
    let huge = huge.as_str().unwrap();
    assert!(huge.starts_with("caf\u{fffd} 界caf") && huge.ends_with("[truncated, 3000000 chars]"));
    assert_like!(client.call("pg_export", json!({"sql": "TABLE t", "file": "t.csv"})), {"row_count": 1});
    assert_eq!(std::fs::read_to_string(directory.path().join("t.csv")).unwrap(), "id,name\n1,caf\u{fffd} 界\n");
}

#[test]
fn looking_at_the_schema_takes_few_round_trips() {
    let database = database();
    database.sql("CREATE TABLE maker (id int PRIMARY KEY); CREATE TABLE toy (maker int REFERENCES maker)");
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for (most, tool, arguments) in [
        (1, "pg_health", json!({})),
        (if *VERSION >= 130000 { 1 } else { 3 }, "pg_explain", json!({"sql": "SELECT ? + 1", "params": [1]})),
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
    assert_like!(client.query("TABLE /* ; */ item"), {"rows": [[1]]});
    // The log indents the further lines of a statement.
    let log = cluster.log().replace("\n\t", " ");
    let reads: Vec<&str> = log.lines().filter_map(|line| Some(&line[line.find("WITH \"mcp rows\"")?..])).collect();
    assert_eq!(reads.len(), 1);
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
fn a_read_that_follows_another_carries_its_rollback() {
    let cluster = Cluster::start("log_statement = all");
    let mut client = cluster.postgres().launch().start();
    let sql = "SELECT 1 WHERE (? IS NULL OR 1 = ?) AND (? IS NULL OR 2 = ?) AND (? IS NULL OR 3 = ?)";
    let calls = vec![json!({"sql": sql, "params": [null, null, 2, 2, 3, 3]}); 50];
    assert!(back_to_back(&mut client, &calls).iter().all(|result| result["rows"] == json!([[1]])));
    client.finish_earlier_calls();
    let log = cluster.log();
    let resets = log.lines().filter(|line| line.contains("statement: ROLLBACK;") || line.starts_with("\t;ROLLBACK;"));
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
        ("repeat('🐘', 9000)", 3, 600_000),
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
