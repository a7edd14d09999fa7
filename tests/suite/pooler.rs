//! PgBouncer and Pgpool.

use crate::connecting::assert_reads_work;
use crate::pattern::assert_like;
use crate::stopping::{RUNNING, STUBBORN};
use crate::support::client::SLOW;
use crate::support::cluster::{Cluster, SHARED, database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::pgpool::Pgpool;
use serde_json::json;

#[test]
fn several_processes_share_backends_with_custom_types() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY)");
    (0..4).for_each(|kind| {
        drop(database.sql(&format!("CREATE TYPE mood{kind} AS ENUM ('ok'); CREATE TYPE pair{kind} AS (m mood{kind})")))
    });
    let pooler = PgBouncer::start(&database, "pool_size=2");
    std::thread::scope(|scope| {
        for process in 0..4 {
            let mut client = pooler.launch().start();
            scope.spawn(move || {
                let mut rng = fastrand::Rng::with_seed(process);
                for call in 0..60 {
                    let kind = rng.u8(..4);
                    let select = json!({"sql": format!("SELECT ?::mood{kind}, ROW('ok')::pair{kind}"), "params": ["ok"]});
                    if rng.u8(..4) == 0 {
                        let insert = format!("INSERT INTO item VALUES ({})", process * 100 + call);
                        assert_like!(client.call("pg_execute_transaction", json!({"statements": [insert, select]})), {"committed": true});
                    } else {
                        assert_like!(client.call("pg_query", select), {"rows": [["ok", "(ok)"]]});
                    }
                }
            });
        }
    });
    let mut client = pooler.launch().start();
    assert_like!(client.call("pg_health", json!({})), {"pooler": true});
    assert_reads_work(&mut client, "item");
    assert_like!(client.call("pg_execute", json!({"sql": "UPDATE item SET id = -id - 1", "dry_run": true})), {"before": {}, "after": {}});
}

#[test]
fn other_clients_see_nothing_of_ours_and_keep_what_the_pooler_set() {
    let database = SHARED.database("ENCODING 'LATIN1'");
    database.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE item (m mood);
         CREATE FUNCTION litter() RETURNS text LANGUAGE sql AS $$ SELECT pg_advisory_lock(1); SELECT set_config('lock_timeout', '7s', false) $$",
    );
    let pooler = PgBouncer::start(&database, "pool_size=1 connect_query='SET work_mem = 7777'");
    let mut other = driver(pooler.port, "postgres");
    let mut state = || {
        let sql = "SELECT concat_ws(' ', pg_backend_pid(), (SELECT string_agg(setting, ' ') FROM pg_settings WHERE name ~ 'timeout|work_mem|DateStyle|extra_float|search_path'),
            (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
        other.query_typed_one(sql, &[]).unwrap().get::<_, String>(0)
    };
    let before = state();
    let mut client = pooler.launch().start();
    for (tool, sql) in [
        ("pg_query", "SELECT litter(), 'ok'::mood"),
        ("pg_execute", "SELECT litter(), 'ok'::mood"),
        ("pg_execute", "VACUUM item"),
        ("pg_explain", "SELECT 1"),
    ] {
        assert_like!(client.call(tool, json!({"sql": sql})), {"error": "!"});
        assert_eq!(state(), before, "after {tool} {sql}");
        assert_like!(client.query("SELECT length('é'), 'é'"), {"rows": [[1, "é"]]});
    }
}

#[test]
fn a_write_keeps_the_role_and_settings_that_the_pooler_gave_its_connection() {
    let database = database();
    database
        .sql("CREATE ROLE pooled_tenant; CREATE TABLE item (id int PRIMARY KEY); GRANT ALL ON item TO pooled_tenant");
    let pooler = PgBouncer::start(&database, "pool_size=1 connect_query='SET ROLE pooled_tenant; SET app.tenant = 7'");
    let mut other = driver(pooler.port, "postgres");
    let mut client = pooler.launch().start();
    for (tool, arguments) in [
        ("pg_execute", json!({"sql": "INSERT INTO item VALUES (1)"})),
        ("pg_execute", json!({"sql": "DELETE FROM item", "dry_run": true})),
        ("pg_undo", json!({})),
    ] {
        assert_like!(client.call(tool, arguments.clone()), {"error": "!"});
        client.finish_earlier_calls();
        let state = other.query_typed_one("SELECT current_user || ' ' || current_setting('app.tenant')", &[]).unwrap();
        assert_eq!(state.get::<_, &str>(0), "pooled_tenant 7", "after {tool} {arguments}");
    }
    assert_eq!(database.sql("SELECT count(*) FROM item"), "0");
}

#[test]
fn reads_in_several_steps_survive_a_change_of_backend() {
    let database = database();
    let pooler = PgBouncer::start(&database, "pool_size=2");
    let mut client = pooler.launch().start();
    for table in ["a", "b", "c"] {
        database
            .sql(&format!("CREATE TYPE mood_{table} AS ENUM ('ok'); CREATE TABLE {table} (m mood_{table}, n text)"));
        database.sql(&format!("INSERT INTO {table} VALUES ('ok', 'needle')"));
        let found = client.call("pg_find", json!({"value": "needle"}));
        let described = client.call("pg_describe_table", json!({"table": table, "values": true}));
        assert!(found.get("error").is_none() && described.to_string().contains("needle"), "{found} {described}");
    }
}

#[test]
fn what_another_client_left_stays_and_what_we_made_goes() {
    let database = database();
    database.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE size AS ENUM ('big'); CREATE TYPE hue AS ENUM ('red');
         CREATE FUNCTION lock_up() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_advisory_lock(-5), pg_advisory_lock(-5), pg_advisory_lock_shared(-1, 2), pg_advisory_lock_shared(7);
             PREPARE ours AS SELECT 1; RETURN 1; END $$;
         CREATE FUNCTION litter() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
             CREATE TEMP TABLE ours (id serial); LISTEN ours; EXECUTE concat('DECLARE ours CURSOR WITH HOLD FOR SELECT 1');
             RETURN lock_up(); END $$;
         CREATE SEQUENCE theirs",
    );
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let mut other = driver(pooler.port, "postgres");
    other
        .batch_execute(
            "CREATE TEMP TABLE kept (n int); LISTEN theirs; DECLARE theirs CURSOR WITH HOLD FOR SELECT 1;
             SELECT pg_advisory_lock(7), nextval('theirs')",
        )
        .unwrap();
    for number in [0, 1, 2, 5, 9] {
        other.batch_execute(&format!("PREPARE s{number} AS SELECT 1")).unwrap();
    }
    let state = |other: &mut postgres::Client| {
        let sql = "SELECT concat_ws(' ', pg_backend_pid(), currval('theirs'), ARRAY(SELECT pg_listening_channels()),
            ARRAY(SELECT name FROM pg_prepared_statements ORDER BY 1), ARRAY(SELECT name FROM pg_cursors WHERE is_holdable),
            ARRAY(SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
            ARRAY(SELECT objid || mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
        other.query_typed_one(sql, &[]).unwrap().get::<_, String>(0)
    };
    let before = state(&mut other);
    let mut client = pooler.launch().start();
    for (tool, sql, expected) in [
        ("pg_query", "SELECT lock_up(), 'ok'::mood", json!({"rows": [[1, "ok"]], "notices": "!"})),
        ("pg_query", "SELECT lock_up() / 0, 'big'::size", json!({"sqlstate": "22012"})),
        ("pg_execute", "SELECT litter(), 'red'::hue", json!({"committed": true, "notices": "!"})),
        ("pg_query", "SELECT 'ok'::mood", json!({"rows": [["ok"]]})),
    ] {
        assert_like!(client.call(tool, json!({"sql": sql})), expected);
        assert_eq!(state(&mut other), before, "after {sql}");
    }
    // These take the names that the driver still has for its type statements.
    for number in 10..60 {
        other.batch_execute(&format!("PREPARE s{number}(oid) AS SELECT 1")).unwrap();
    }
    let prepared = json!({"sql": "SELECT 'big'::size, ?::jsonb", "params": [[1]]});
    assert_like!(client.call("pg_query", prepared), {"rows": [["big", "[1]"]]});
}

#[test]
fn statement_mode_is_named_as_the_cause() {
    let pooler = PgBouncer::start(&database(), "pool_mode=statement");
    assert_like!(pooler.launch().start().query("SELECT 1"), {"error": "~statement mode", "hint": "~pool_mode"});
}

#[test]
fn a_call_stays_on_one_server_when_pgpool_balances_load() {
    let primary = Cluster::start("");
    primary.sql(
        "CREATE SCHEMA app; CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE item AS SELECT 1 id, 'public'::text place;
         CREATE TABLE app.item (id int PRIMARY KEY, place text); INSERT INTO app.item VALUES (1, 'app')",
    );
    let standby = primary.standby();
    for settings in ["", "statement_level_load_balance = on\ndisable_load_balance_on_write = off"] {
        let pgpool = Pgpool::start(&primary, &standby, settings);
        let mut other = driver(pgpool.port, "postgres");
        eventually("reads are balanced", || {
            other.query_typed_one("SELECT inet_server_port()", &[]).unwrap().get::<_, i32>(0) == i32::from(standby.port)
        });
        let mut client = pgpool.launch().with("postgres://127.0.0.1/postgres?schema=app").start();
        assert_like!(client.query("SELECT place, 'ok'::public.mood FROM item"), {"rows": [["app", "ok"]]});
        // The server rejects these at different stages, and Pgpool is apt to lose its place after that.
        for _ in 0..10 {
            assert_like!(client.query("SELECT nothing"), {"position": 8});
            assert_like!(client.query("SELECT nothing, ';'"), {"position": 8});
            assert_like!(client.query("SELECT 1 / (id - 1), ';' FROM item WHERE id = 1"), {"sqlstate": "22012"});
        }
        assert_reads_work(&mut client, "item");
        assert_like!(client.execute("INSERT INTO item VALUES (2, 'new') RETURNING id"), {"committed": true});
        assert_like!(client.call("pg_undo", json!({})), {"committed": true});
        assert_like!(client.execute("VACUUM item"), {"committed": true});
    }
    let deaf = Pgpool::start(&primary, &standby, "allow_sql_comments = on");
    assert_like!(deaf.launch().start().query("TABLE item"), {"kind": "connection", "hint": "~allow_sql_comments"});
}

/// PostgreSQL's counters of changed rows carry over from whoever used the backend before.
#[test]
fn another_clients_writes_are_not_counted_as_ours() {
    let database = database();
    database.sql(
        "CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE part (id int PRIMARY KEY REFERENCES item ON DELETE CASCADE);
         INSERT INTO item SELECT generate_series(1, 100); INSERT INTO part TABLE item",
    );
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let mut other = driver(pooler.port, "postgres");
    let mut client = pooler.launch().start().initialize("2025-11-25", json!({}));
    for id in 1..=3 {
        other.batch_execute("UPDATE part SET id = id").unwrap();
        let result = client.execute(&format!("DELETE FROM item WHERE id = {id}"));
        assert_like!(result, {"other_tables": [{"table": "public.part", "deleted": 1, "updated": "!"}], "undo_unavailable": "~second connection"});
    }
    // Inserted rows need no second connection.
    client.execute("INSERT INTO item VALUES (1)");
    assert_like!(client.call("pg_undo", json!({})), {"committed": true});
    assert_eq!(database.sql("SELECT min(id) FROM item"), "4");
}

#[test]
fn queries_can_be_stopped_through_it() {
    let database = database();
    database.sql(&format!("{STUBBORN} IMMUTABLE; CREATE TABLE item AS SELECT 1 n"));
    let pooler = PgBouncer::start(&database, "pool_size=2");
    let mut client = pooler.launch().start();
    let index = "CREATE INDEX CONCURRENTLY ON item ((n + stubborn()))";
    for (tool, sql) in [("pg_query", SLOW), ("pg_query", "SELECT stubborn()"), ("pg_execute", index)] {
        let id = client.begin_call(tool, json!({"sql": sql}));
        eventually("it runs", || database.sessions(RUNNING) == 1);
        client.cancel(id);
        assert_eq!(client.value("SELECT 1"), 1);
        eventually("it has stopped", || database.sessions(RUNNING) == 0);
    }
}

/// To the driver, a function that drops its statements looks like a pooler that has changed backends.
#[test]
fn a_pooler_that_shows_itself_late_costs_no_call() {
    let database = database();
    database.sql("CREATE TYPE a AS ENUM ('a'); CREATE TYPE b AS ENUM ('b'); CREATE FUNCTION forget() RETURNS void LANGUAGE sql AS 'DEALLOCATE ALL'");
    let mut client = database.launch().start();
    // A list has no literal here, so the statement is prepared, and the driver looks its types up.
    let first = |name: &str| json!({"sql": format!("SELECT (?::{name}[])[1], ?::jsonb"), "params": [[name], [1]]});
    assert_like!(client.call("pg_query", first("a")), {"rows": [["a", "[1]"]]});
    assert_like!(client.query("SELECT forget()"), {"row_count": 1});
    assert_like!(client.call("pg_query", first("b")), {"rows": [["b", "[1]"]]});
    assert_like!(client.call("pg_health", json!({})), {"pooler": true});
}
