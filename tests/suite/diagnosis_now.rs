//! Stages incidents of load, settings and partitions. The diagnosis, by a role like a managed service's master user,
//! must name the cause first, and its fix must end the incident.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Cluster, Database, SAFE_SETTINGS, VERSION, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};

const AS_MASTER: &str = "SET ROLE master;";

/// A server with safe settings, and a client that is no superuser.
fn managed() -> (Cluster, Client) {
    let cluster = Cluster::start(SAFE_SETTINGS);
    cluster.sql("CREATE ROLE master LOGIN CREATEROLE CREATEDB; GRANT ALL ON SCHEMA public TO master");
    if *VERSION >= 100000 {
        cluster.sql("GRANT pg_monitor, pg_signal_backend TO master");
    }
    let client = cluster.postgres().launch().env("PG_USERNAME", "master").start();
    (cluster, client)
}

#[track_caller]
fn diagnose(client: &mut Client, arguments: Value) -> Value {
    let result = client.call("pg_diagnose", arguments);
    assert!(result["findings"].is_array() && !result.to_string().contains("our query failed"), "{result}");
    result
}

/// Expects the words in the first finding, applies its fix after `prefix`, and waits for the finding to go.
#[track_caller]
fn cure_first(database: &Database, client: &mut Client, prefix: &str, words: &str) {
    let first = diagnose(client, json!({}))["findings"][0].clone();
    assert_like!(first, {"finding": format!("~{words}")});
    database.sql(&format!("{prefix}{}", first["fix"].as_str().unwrap()));
    eventually("it is cured", || !diagnose(client, json!({}))["findings"].to_string().contains(words));
}

#[test]
fn a_runaway_statement_in_another_database_is_named_and_cancelled() {
    let (cluster, mut client) = managed();
    let other = cluster.database("");
    let padding = "x".repeat(400);
    let sql = format!(
        "\\c - master 127.0.0.1\nSELECT count(*) FROM (SELECT text 'a' AS password) u, generate_series(1, 100000) a, \
         generate_series(1, 1000000) b WHERE password <> 'hunter2hunter2' AND a + b > 0 /* {padding} */"
    );
    let _runaway = other.hold(&sql, "state = 'active' AND query ~ 'generate_series'");
    let result = diagnose(&mut client, json!({"topic": "now"}));
    let pid = other.sql("SELECT min(pid) FROM pg_stat_activity WHERE usename = 'master' AND query ~ '^SELECT count'");
    let fix = format!("SELECT pg_cancel_backend({pid})");
    assert_like!(result["findings"][0], {"finding": "~running one statement", "fix": fix, "note": "~savepoint",
        "evidence": {"database": other.name, "query": "~[truncated, "}});
    assert_like!(result, {"not_checked": ["...", "~pg_stat_statements is not installed"]});
    assert!(!result.to_string().contains("hunter2"), "{result}");
    cluster.sql(&format!("{AS_MASTER}{fix}"));
    eventually("it has ended", || other.sessions("state = 'active' AND usename = 'master'") == 0);
}

#[test]
fn a_statement_that_became_slow_is_blamed_and_a_finished_batch_is_not() {
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    if *VERSION < 100000 || !database.try_extension("pg_stat_statements") {
        return;
    }
    cluster.configure("shared_preload_libraries = 'pg_stat_statements'\nmax_parallel_workers_per_gather = 0");
    cluster.control("restart");
    database.sql(
        "CREATE TABLE item AS SELECT generate_series(1, 200000) id; CREATE INDEX by_id ON item (id); ANALYZE item;
         SELECT pg_sleep(1) AS batch",
    );
    let mut application = driver(cluster.port, "postgres");
    let mut look_up = || application.batch_execute("SELECT * FROM item WHERE id = 7").unwrap();
    (0..2000).for_each(|_| look_up());
    database.sql("DROP INDEX by_id");
    let is_done = AtomicBool::new(false);
    let [slow, mended] = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                look_up();
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        let slow = client.call("pg_diagnose", json!({"topic": "now"}));
        database.sql("CREATE INDEX ON item (id)");
        let mended = client.call("pg_diagnose", json!({"topic": "now"}));
        is_done.store(true, Ordering::Relaxed);
        [slow, mended]
    });
    assert_like!(slow["findings"][0], {"finding": "~far more blocks", "fix": "~not measured", "evidence": {"query": "~FROM item"}});
    assert_like!(slow, {"not_checked": "!", "finished": [{"query": "~FROM item"}]});
    assert_like!(mended, {"findings": []});
}

#[test]
fn through_a_pooler_a_blocker_comes_before_those_who_wait() {
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    database.sql("CREATE TABLE item AS SELECT 1 AS id");
    let _root = database.hold("BEGIN; UPDATE item SET id = 2", "state = 'idle in transaction' AND query ~ 'UPDATE'");
    let _waiter = database.hold("UPDATE item SET id = 3", "pid IN (SELECT pid FROM pg_locks WHERE NOT granted)");
    let pooler = PgBouncer::start(&database, "pool_size=1 user=master");
    let result = diagnose(&mut pooler.launch().start(), json!({"topic": "now"}));
    if *VERSION < 100000 {
        return assert_like!(result, {"not_checked": ["...", "~this role cannot see what other roles run"]});
    }
    assert_like!(result["findings"][0], {"finding": "~blocks 1 session"});
    assert_like!(result, {"running": ["...", {"query": "~id = 3", "wait_percent": {"Lock:transactionid": 100}}]});

    assert_like!(diagnose(&mut client, json!({})), {"see_also": "~topic now", "sampled": "!"});

    let call = client.begin_call("pg_diagnose", json!({"topic": "now"}));
    eventually("it samples", || database.sessions("usename = 'master'") > 0);
    client.cancel(call);
    assert_like!(client.query("SELECT 1"), {"rows": [[1]]});
}

#[test]
fn settings_that_risk_data_or_memory_are_found_wherever_they_are_set() {
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    database.sql("ALTER ROLE master SET work_mem = '32MB'; ALTER ROLE master SET random_page_cost = 1");
    assert_like!(diagnose(&mut client, json!({})), {"findings": []});
    database.sql("ALTER ROLE master RESET ALL");
    let mut client = database.launch().env("PG_USERNAME", "master").start();
    for (name, value) in [
        ("fsync", "off"),
        ("full_page_writes", "off"),
        ("autovacuum", "off"),
        ("track_counts", "off"),
        ("work_mem", "2GB"),
    ] {
        database.sql(&format!("ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf()"));
        eventually("it is loaded", || client.value(&format!("SELECT current_setting('{name}')")) == value);
        cure_first(&database, &mut client, "", &format!("{name} is "));
    }

    database.sql("SET ROLE master; CREATE ROLE \"Report\" LOGIN; ALTER ROLE \"Report\" SET work_mem = '2GB'");
    cure_first(&database, &mut client, AS_MASTER, "work_mem is 2048 MB for the role");
    database.sql("ALTER ROLE \"Report\" SET enable_indexscan = off");
    cure_first(&database, &mut client, AS_MASTER, "enable_indexscan is off for the role");
    database.sql("ALTER DATABASE postgres SET zero_damaged_pages = yes");
    cure_first(&database, &mut client, "", "zero_damaged_pages is on for the database postgres");
    database.sql("SET ROLE master; CREATE TABLE item WITH (autovacuum_enabled = f) AS SELECT 1 AS id");
    eventually("it is counted", || database.sql("SELECT pg_stat_get_live_tuples('item'::regclass)") == "1");
    cure_first(&database, &mut client, AS_MASTER, "autovacuum_enabled is off for public.item");

    database.sql("ALTER SYSTEM SET max_connections = 50; SELECT pg_reload_conf()");
    eventually("a restart is pending", || {
        diagnose(&mut client, json!({}))["findings"][0].to_string().contains("will change max_connections")
    });
}

#[test]
fn partitions_that_run_out_are_found_and_their_fixes_work() {
    if *VERSION < 110000 {
        return;
    }
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    let create = |table: &str, key_type: &str, from: &str, to: &str| {
        database.sql(&format!(
            "{AS_MASTER} CREATE TABLE {table} (id int GENERATED ALWAYS AS IDENTITY, at {key_type}) PARTITION BY RANGE (at);
             CREATE TABLE {table}_1 PARTITION OF {table} FOR VALUES FROM ({from}) TO ({to})"
        ))
    };
    create("archive", "date", "'2020-01-01'", "'2020-02-01'");
    create("endless", "timestamp", "MINVALUE", "MAXVALUE");
    create("ample", "date", "current_date - 10", "current_date + 20");
    create("numbered", "int", "1", "10");
    assert_like!(diagnose(&mut client, json!({})),
        {"findings": [{"severity": "info", "finding": "~public.archive ended", "fix": "~-- unless it is an archive"}]});
    database.sql("DROP TABLE archive");

    create("soon", "timestamptz", "now() - interval '15 hours'", "now() + interval '9 hours'");
    cure_first(&database, &mut client, AS_MASTER, "public.soon ends in 9 hours");
    database.sql("INSERT INTO soon (at) VALUES (now() + interval '1 day')");

    create("ended", "date", "current_date - 4", "current_date - 3");
    cure_first(&database, &mut client, AS_MASTER, "later rows are refused");
    database.sql("INSERT INTO ended (at) VALUES (current_date - 2), (current_date + 1)");

    create("spilt", "timestamp", "current_date - 90", "current_date - 60");
    database.sql("SET ROLE master; CREATE TABLE rest PARTITION OF spilt DEFAULT; INSERT INTO spilt (at) VALUES (now()), ('1999-01-01')");
    eventually("they are counted", || database.sql("SELECT pg_stat_get_live_tuples('rest'::regclass)") == "2");
    cure_first(&database, &mut client, AS_MASTER, "later rows land in public.rest");
    assert_eq!(database.sql("SELECT id, tableoid = 'rest'::regclass FROM spilt ORDER BY id"), "1|f\n2|t");
    assert_like!(diagnose(&mut client, json!({})), {"findings": []});

    for start in 1..12 {
        database.sql(&format!("CREATE TABLE n{start} PARTITION OF numbered FOR VALUES FROM ({start}0) TO ({start}9)"));
    }
    assert_like!(client.call("pg_describe_table", json!({"table": "numbered"})), {"partition_bounds_omitted": 7,
        "partition_bounds": [{"name": "public.numbered_1"}, {}, {}, {}, {"bound": "FROM (110) TO (119)"}]});

    if *VERSION >= 140000 {
        let reader = database.hold("BEGIN; TABLE numbered", "state = 'idle in transaction' AND query ~ 'TABLE'");
        let detach = "ALTER TABLE numbered DETACH PARTITION numbered_1 CONCURRENTLY";
        let _detach = database.hold(detach, "wait_event_type = 'Lock'");
        database.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
        eventually("it is cancelled", || database.sessions("wait_event_type = 'Lock'") == 0);
        drop(reader);
        cure_first(&database, &mut client, AS_MASTER, "detach of public.numbered_1 from public.numbered is pending");
    }
}

#[test]
fn a_superusers_blocked_statement_shows_no_key_and_is_left_to_a_superuser() {
    if *VERSION < 100000 {
        return;
    }
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    database.sql("CREATE TABLE staff (email text)");
    let root = format!("BEGIN; LOCK /* {} */ staff", "x".repeat(400));
    let _root = database.hold(&root, "state = 'idle in transaction' AND query ~ 'LOCK'");
    let _waiter = database.hold("select pgp_sym_encrypt(email,'SEKRET6') from staff", "wait_event_type = 'Lock'");
    let locks = diagnose(&mut client, json!({"topic": "locks"}));
    assert_like!(locks, {"note": "!", "findings": [{"fix": "~-- only a superuser", "evidence": {"query": "~[truncated, "}}]});
    let now = diagnose(&mut client, json!({"topic": "now"}));
    for result in [&locks, &now, &client.query("SELECT query FROM pg_stat_activity")] {
        assert!(result.to_string().contains("pgp_sym_encrypt(email,'[masked]')"), "{result}");
        assert!(!result.to_string().contains("SEKRET6"), "{result}");
    }
    let mut allowed = database.launch().env("PG_USERNAME", "master").env("PG_ALLOW_ADMIN", "sessions").start();
    let sql = format!("SELECT pg_terminate_backend({})", locks["findings"][0]["evidence"]["pid"]);
    assert_like!(allowed.execute(&sql), {"kind": "refused", "error": "~only a superuser"});
}

#[test]
fn a_sequence_behind_its_column_is_found_without_waiting() {
    if *VERSION < 100000 {
        return;
    }
    let (cluster, mut client) = managed();
    let database = cluster.postgres();
    database.sql(
        "SET ROLE master; CREATE TABLE sound (id serial PRIMARY KEY); INSERT INTO sound VALUES (7);
         ALTER SEQUENCE sound_id_seq RESTART 8; CREATE TABLE \"it's $1\" (id serial PRIMARY KEY, n int GENERATED BY DEFAULT AS IDENTITY UNIQUE);
         INSERT INTO \"it's $1\" VALUES (0, 1), (-1, 2); CREATE TABLE loaded (id bigserial PRIMARY KEY); INSERT INTO loaded VALUES (50)",
    );
    let result = diagnose(&mut client, json!({"topic": "sequences"}));
    assert_like!(result, {"not_checked": "!", "findings": [{"severity": "critical"}, {"severity": "warning"}]});
    cure_first(&database, &mut client, AS_MASTER, "$1_n_seq");
    cure_first(&database, &mut client, AS_MASTER, "loaded_id_seq is behind");
    assert_eq!(database.sql("SELECT nextval('loaded_id_seq')"), "51");

    database.sql("CREATE TABLE closed (id serial PRIMARY KEY); GRANT USAGE ON closed_id_seq TO master");
    let _lock = database.hold("BEGIN; LOCK loaded", "state = 'idle in transaction' AND query ~ 'LOCK'");
    let result = diagnose(&mut client, json!({"topic": "sequences"}));
    assert_like!(result, {"findings": [], "not_checked": ["~2 key(s)"]});
}
