//! The limits on a read, and what it says of a standby and of a role's settings: directly and through PgBouncer.

use crate::pattern::assert_like;
use crate::support::client::Launch;
use crate::support::cluster::{Cluster, Database, VERSION, database};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use crate::support::scratch::Scratch;
use serde_json::json;

const SPILLS: &str = "SELECT count(*) FROM generate_series(1, 500000)";

fn on_both_links(database: &Database, role: &str, test: impl Fn(&dyn Fn() -> Launch)) {
    test(&|| database.launch().env("PG_USERNAME", role));
    let pooler = PgBouncer::start(database, &format!("user={role}"));
    test(&|| pooler.launch());
}

fn check(launch: Launch) -> String {
    launch.args(&["check"]).feed("").stdout
}

#[test]
fn temporary_files_are_limited_where_the_role_may_set_that() {
    let database = database();
    database.sql("CREATE ROLE spiller LOGIN");
    let is_granted = *VERSION >= 150000;
    database.sql(if is_granted {
        "GRANT SET ON PARAMETER temp_file_limit TO spiller"
    } else {
        "ALTER ROLE spiller SUPERUSER"
    });
    on_both_links(&database, "spiller", |launch| {
        let directory = Scratch::new();
        let mut client = launch().with("PG_TEMP_LIMIT=1MB").env("PG_EXPORT_DIR", directory.file("")).start();
        for (tool, arguments) in [
            ("pg_query", json!({"sql": SPILLS})),
            ("pg_explain", json!({"sql": SPILLS, "analyze": true})),
            ("pg_export", json!({"sql": SPILLS, "file": "a.csv"})),
        ] {
            let result = client.call(tool, arguments);
            assert_like!(result, {"sqlstate": "53400", "hint": "~The limit is PG_TEMP_LIMIT"});
            assert_like!(result, {"hint": "~join condition"});
        }
        assert_like!(client.execute("SELECT current_setting('temp_file_limit')"), {"rows": [["-1"]]});
        assert_eq!(launch().start().value("SHOW temp_file_limit"), "1GB");
        assert_eq!(launch().with("PG_TEMP_LIMIT=0").start().value("SHOW temp_file_limit"), "-1");
        assert!(!check(launch()).contains("cannot set a limit"));
    });
    database.sql("ALTER ROLE spiller SET temp_file_limit = '2MB'");
    on_both_links(&database, "spiller", |launch| {
        assert_like!(launch().start().query(SPILLS), {"hint": "~the server's temp_file_limit"});
    });
}

#[test]
fn check_tells_of_a_role_that_cannot_limit_temporary_files() {
    let database = database();
    database.sql("CREATE ROLE unbounded LOGIN CREATEDB");
    let fix = "ALTER ROLE unbounded SET temp_file_limit = '1024MB';";
    on_both_links(&database, "unbounded", |launch| {
        assert_eq!(launch().with("PG_TEMP_LIMIT=1MB").start().value(SPILLS), 500000);
        let report = check(launch());
        assert!(report.contains(fix) && report.contains("mcp_reader SET temp_file_limit"), "{report}");
    });
    database.sql(fix);
    assert!(!check(database.launch().with("PG_USERNAME=unbounded")).contains("cannot set a limit"));
}

#[test]
fn a_costly_read_is_refused_with_its_findings() {
    let database = database();
    database.sql(
        "CREATE ROLE thrifty LOGIN; CREATE TABLE item AS SELECT generate_series(1, 20000) n; ANALYZE item;
         GRANT SELECT ON item TO thrifty",
    );
    let sql = "SELECT count(*) FROM item a, item b";
    on_both_links(&database, "thrifty", |launch| {
        let directory = Scratch::new();
        let mut client = launch().with("PG_MAX_COST=1e5").env("PG_EXPORT_DIR", directory.file("")).start();
        for (tool, arguments) in [
            ("pg_query", json!({"sql": sql})),
            ("pg_explain", json!({"sql": sql, "analyze": true})),
            ("pg_export", json!({"sql": sql, "file": "a.csv"})),
        ] {
            let result = client.call(tool, arguments);
            assert_like!(result, {"kind": "refused", "error": "~PG_MAX_COST is 100000"});
            assert!(result["findings"].to_string().contains("Nested Loop"), "{result}");
        }
        assert_like!(client.query(&format!("EXPLAIN (ANALYZE) {sql}")), {"kind": "refused", "hint": "~pg_explain"});
        let cheapened = json!({"sql": sql, "settings": ["cpu_tuple_cost=0"]});
        assert_like!(client.call("pg_query", cheapened), {"kind": "refused", "error": "~cpu_tuple_cost"});
        assert_like!(client.call("pg_explain", json!({"sql": sql})), {"error": "!"});
        assert_like!(client.query(&format!("EXPLAIN {sql}")), {"error": "!"});
        assert_like!(client.query(&format!("explain (analyze false) {sql}")), {"error": "!"});
        assert_like!(client.query("SHOW port"), {"error": "!"});
        assert_like!(client.query("SELECT nope FROM item"), {"sqlstate": "42703", "position": 8});
        let cheap = json!({"sql": "SELECT n FROM item WHERE n = ?;", "params": [7]});
        assert_like!(client.call("pg_query", cheap), {"rows": [[7]]});
    });
}

#[test]
fn a_read_in_a_lock_pile_up_ends_at_the_lock_timeout_and_names_the_blocker() {
    let database = database();
    database.sql("CREATE ROLE queued LOGIN; CREATE TABLE item (n int); GRANT SELECT ON item TO queued");
    let _reader = database.hold("BEGIN; TABLE item", "state = 'idle in transaction' AND query ~ 'item'");
    let _change = database.hold("ALTER TABLE item ADD m int", "pid IN (SELECT pid FROM pg_locks WHERE NOT granted)");
    on_both_links(&database, "queued", |launch| {
        assert_eq!(launch().start().value("SHOW lock_timeout"), "5s");
        let result = launch().with("PG_LOCK_TIMEOUT=2").start().query("TABLE item");
        assert_like!(result, {"kind": "timeout", "sqlstate": "55P03", "hint": "~PG_LOCK_TIMEOUT, 2 s"});
        assert_like!(result, {"hint": "~waited for AccessShareLock on public.item; pid "});
    });
}

#[test]
fn a_standby_says_when_it_is_behind_but_not_when_it_is_idle() {
    let primary = Cluster::start("autovacuum = off");
    primary.sql("CREATE ROLE reader LOGIN; CREATE TABLE item (n int); GRANT SELECT ON item TO reader");
    let standby = primary.standby();
    let (count, database) = ("SELECT count(*) FROM item", standby.postgres());
    primary.sql("INSERT INTO item VALUES (1)");
    eventually("the row has come", || standby.sql(count) == "1");
    eventually("the last commit is old", || {
        standby.sql("SELECT now() - pg_last_xact_replay_timestamp() > '5 s'") == "t"
    });
    on_both_links(&database, "reader", |launch| {
        assert_like!(launch().start().query(count), {"rows": [[1]], "replica_lag_s": "!"});
    });

    let replay = if *VERSION >= 100000 { "pg_wal_replay" } else { "pg_xlog_replay" };
    standby.sql(&format!("SELECT {replay}_pause()"));
    primary.sql("INSERT INTO item VALUES (2)");
    on_both_links(&database, "reader", |launch| {
        let mut client = launch().start();
        eventually("it tells of the lag", || client.query(count)["replica_lag_s"].as_u64() > Some(5));
    });
    let trips = |cluster: &Cluster| {
        let relay = Relay::start(cluster.port);
        relay.round_trips(&mut relay.launch(&database).start(), "pg_query", &json!({"sql": count}))
    };
    assert_eq!(trips(&standby), trips(&primary));

    standby.sql(&format!("SELECT {replay}_resume()"));
    let mut client = database.launch().with("PG_USERNAME=reader").start();
    eventually("it has caught up", || client.query(count).get("replica_lag_s").is_none());
    if *VERSION >= 90600 {
        primary.control("stop");
        eventually("it tells that it is cut off", || client.query(count)["replica_lag_s"].is_u64());
    }
}

#[test]
fn a_plan_for_a_role_has_its_planner_settings() {
    let database = database();
    database.sql(&format!(
        "CREATE ROLE tuned; CREATE ROLE tuner LOGIN IN ROLE tuned; CREATE TABLE item (n int PRIMARY KEY);
         GRANT SELECT ON item TO tuned; ALTER ROLE tuned SET enable_indexscan = on; ALTER ROLE tuned SET enable_bitmapscan = off;
         ALTER ROLE tuned SET statement_timeout = '1h'; ALTER ROLE tuned IN DATABASE {} SET enable_indexscan = off",
        database.name
    ));
    on_both_links(&database, "tuner", |launch| {
        let mut client = launch().start();
        let mut arguments = json!({"sql": "SELECT * FROM item WHERE n = 1", "format": "text"});
        assert_like!(client.call("pg_explain", arguments.clone()), {"plan": "~Index", "note": "!"});
        arguments["role"] = "tuned".into();
        let note = "Planned with the role's own settings: enable_bitmapscan=off, enable_indexscan=off.";
        assert_like!(client.call("pg_explain", arguments.clone()), {"plan": "~Seq Scan", "note": note});
        arguments["settings"] = json!(["enable_indexscan=on"]);
        assert_like!(client.call("pg_explain", arguments), {"plan": "~Index"});
    });
}
