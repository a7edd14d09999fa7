//! `pg_migrate`: files, poolers, the person and the audit file. `tests/cases/script*.cases` hold the rest.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::client::content;
use crate::support::cluster::{database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;

#[test]
fn a_file_is_read_only_from_within_the_directory() {
    let (database, root) = (database(), tempfile::tempdir().unwrap());
    let (inside, outside) = (root.path().join("scripts"), root.path().join("outside.sql"));
    fs::create_dir_all(inside.join("sub")).unwrap();
    fs::write(&outside, "CREATE TABLE never ()").unwrap();
    fs::write(inside.join("sub/a.sql"), "\u{feff}SELECT 'é';\r\n\u{feff}SELECT 2").unwrap();
    fs::write(inside.join("empty.sql"), "").unwrap();
    fs::write(inside.join("latin1.sql"), b"SELECT 1;\nSELECT '\xe9'").unwrap();
    fs::write(inside.join("utf16.sql"), b"S\0E\0").unwrap();
    fs::File::create(inside.join("huge.sql")).unwrap().set_len(1 << 40).unwrap();
    symlink(&outside, inside.join("out.sql")).unwrap();
    symlink(root.path(), inside.join("up")).unwrap();
    symlink("sub/a.sql", inside.join("in.sql")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(inside.join("pipe.sql")).status().unwrap().success());
    let mut client = database.launch().env("PG_SCRIPT_DIR", inside.display()).start();
    let mut run = |file: &str| client.call("pg_migrate", json!({"file": file}));

    for file in ["sub/a.sql", "./in.sql", inside.join("sub/a.sql").to_str().unwrap()] {
        assert_like!(run(file), {"committed": true, "statements": 2});
    }
    assert_like!(run("empty.sql"), {"committed": true, "statements": 0});
    for file in ["../outside.sql", outside.to_str().unwrap(), "out.sql", "up/outside.sql", "pipe.sql", "sub", "no.sql"]
    {
        assert_like!(run(file), {"kind": "not_found", "error": "~PG_SCRIPT_DIR"});
    }
    assert_like!(run("latin1.sql"), {"error": "~not UTF-8", "line": 2});
    assert_like!(run("utf16.sql"), {"error": "~not UTF-8"});
    assert_like!(run("huge.sql"), {"error": "~16 MB"});
}

#[test]
fn behind_a_pooler_settings_last_for_the_script_and_reach_nobody_else() {
    let database = database();
    database.sql("CREATE SCHEMA app; CREATE TABLE item (n int)");
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let script = "SET search_path = app; SET work_mem = 777; SELECT set_config('app.tenant', '7', false);
        CREATE TABLE item (n int); CREATE INDEX CONCURRENTLY by_n ON item (n); VACUUM item;
        INSERT INTO item SELECT current_setting('app.tenant')::int WHERE current_setting('work_mem') = '777kB'";
    assert_like!(pooler.launch().start().call("pg_migrate", json!({"sql": script})), {"committed": true, "phases": 4});
    assert_eq!(database.sql("SELECT n, 'app.by_n'::regclass FROM app.item"), "7|app.by_n");
    let left = "SELECT concat_ws('|', current_schema(), current_setting('work_mem'), current_setting('app.tenant'))";
    let left: String = driver(pooler.port, "postgres").query_typed_one(left, &[]).unwrap().get(0);
    assert_eq!(left, "public|4MB|");
}

#[test]
fn a_person_is_asked_once_and_each_commit_is_audited() {
    let (database, audit) = (database(), AuditFile::new());
    database.sql("CREATE TABLE item AS SELECT generate_series(1, 1234) n; CREATE TABLE spare AS SELECT 1");
    let script = "DELETE FROM item;\nDO $$ BEGIN EXECUTE 'SELECT ' || 1; END $$;\nVACUUM item;\nDROP TABLE spare";
    let refused = database.launch().start().call("pg_migrate", json!({"sql": script}));
    assert_like!(refused, {"refusals": [{"line": 2, "error": "~dynamic SQL"}]});

    let launch = database.launch().env("PG_AUDIT_FILE", audit.path());
    let mut client = launch.start().initialize("2025-06-18", json!({"elicitation": {}}));
    client.begin_call("pg_migrate", json!({"sql": script}));
    let question = client.receive();
    for part in ["1234 rows deleted", "dynamic SQL", "-- line 4\nDROP TABLE spare", "Drops public.spare"] {
        assert_like!(question, {"params": {"message": format!("~{part}")}});
    }
    assert_eq!(database.sql("SELECT count(*) FROM item"), "1234");
    client.send(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"ok": true}}}),
    );
    assert_like!(content(&client.receive()), {"committed": true, "phases": 3, "dropped": ["public.spare"]});
    assert_like!(json!(audit.lines(&mut client)), [
        {"outcome": "committing", "rows": [{"deleted": 1234}], "dropped": "!"},
        {"outcome": "committing"},
        {"outcome": "committing"},
        {"outcome": "committed", "confirmed_by": "person", "rows": [{"deleted": 1234}], "dropped": ["public.spare"]}
    ]);
}

#[test]
fn a_cancelled_script_keeps_only_its_finished_phases() {
    let database = database();
    database.sql("CREATE TABLE item (n int); CREATE TABLE busy ()");
    let _holder = database.hold("BEGIN; LOCK busy", "state = 'idle in transaction' AND query ~ 'LOCK'");
    let mut client = database.launch().env("PG_LOCK_TIMEOUT", 0).start();
    let script = "INSERT INTO item VALUES (1); VACUUM item; INSERT INTO item VALUES (2); TABLE busy";
    let id = client.begin_call("pg_migrate", json!({"sql": script}));
    eventually("it waits", || database.sessions("query = 'TABLE busy'") == 1);
    client.cancel(id);
    assert_like!(client.query("TABLE item"), {"rows": [[1]]});
}

#[test]
fn a_statement_takes_one_round_trip_up_to_the_limit() {
    let database = database();
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start().initialize("2025-06-18", json!({}));
    database.sql("CREATE TABLE item (id serial PRIMARY KEY, a text, b text)");
    let rounds = "INSERT INTO item (a) VALUES (md5('a')); UPDATE item SET b = a WHERE id = 0;".repeat(100);
    let trips = relay.round_trips(&mut client, "pg_migrate", &json!({"sql": rounds}));
    assert!(trips <= 220, "{trips} round trips");
    let too_long = client.call("pg_migrate", json!({"sql": "SELECT 1;\n".repeat(10_001)}));
    assert_like!(too_long, {"kind": "arguments", "error": "~line 10001"});
}

#[test]
fn round_trips_and_the_audit_file_grow_no_faster_than_the_script() {
    let database = database();
    database.sql("CREATE TABLE item (n int)");
    let relay = Relay::start(database.cluster.port);
    for (piece, review) in [
        ("DO 'BEGIN PERFORM 1; END'; ALTER TABLE item ALTER n SET DEFAULT 1;\n", false),
        ("ALTER TABLE item ADD CHECK (n > 0);\n", true),
        ("BEGIN; INSERT INTO item VALUES (1); COMMIT;\n", false),
    ] {
        let [short, long] = [10, 40].map(|count| {
            let audit = AuditFile::new();
            let mut client = relay.launch(&database).env("PG_AUDIT_FILE", audit.path()).start();
            let arguments = json!({"sql": piece.repeat(count), "review": review});
            relay.reset(None);
            assert_like!(client.call("pg_migrate", arguments), {"error": "!"});
            client.finish_earlier_calls();
            (relay.traffic().answered(), fs::metadata(audit.path()).unwrap().len())
        });
        assert!(long.0 <= short.0 * 5 && long.1 <= short.1 * 5, "{piece}: {short:?}, then {long:?}");
    }
}
