use crate::pattern::assert_like;
use crate::stopping::RUNNING;
use crate::support::client::{Client, Launch, SLOW, content};
use crate::support::cluster::{Database, database};
use crate::support::{eventually, signal};
use serde_json::json;
use tempfile::TempDir;

fn exporting(database: &Database) -> (Client, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (
        database
            .launch()
            .with("PG_READ_ONLY=true PG_MAX_CELL_CHARS=5")
            .env("PG_EXPORT_DIR", directory.path().display())
            .start(),
        directory,
    )
}

fn read(directory: &TempDir, name: &str) -> String {
    std::fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn csv_is_what_copy_writes_with_progress_on_the_way() {
    let database = database();
    let (mut client, directory) = exporting(&database);
    let sql = r#"SELECT g, g % 2 = 0 AS "a,b", -g / 4::float8, -g * 1.10, NULL::text AS n, '' AS e, E'say "界",\n' || g AS t, ARRAY[g, NULL], ROW(NULL::int), date '2025-01-01' + g
                 FROM generate_series(1, 25000) g"#;
    client.begin(
        "tools/call",
        json!({"name": "pg_export", "arguments": {"sql": sql, "file": "all.csv"}, "_meta": {"progressToken": "p"}}),
    );
    for rows in [1, 10_000, 20_000] {
        assert_like!(client.receive(), {"method": "notifications/progress", "params": {"progressToken": "p", "progress": rows}});
    }
    let expected = database.sql(&format!("COPY ({sql}) TO STDOUT CSV HEADER")) + "\n";
    assert_like!(content(&client.receive()), {"path": "~all.csv", "row_count": 25000, "bytes": expected.len(), "escaped_cells": 0});
    assert!(read(&directory, "all.csv") == expected);
}

#[test]
fn the_rows_of_a_table_named_like_a_type_are_still_quoted_and_masked() {
    let database = database();
    database.sql("CREATE TABLE date AS SELECT 1 AS id, 'see postgres://app:hunter2@db'::text AS note");
    let (mut client, directory) = exporting(&database);
    let sql = "SELECT d FROM public.date d";
    client.call("pg_export", json!({"sql": sql, "file": "d.csv"}));
    assert_eq!(read(&directory, "d.csv"), "d\n\"(1,\"\"see postgres://app:[masked]@db\"\")\"\n");
    assert_eq!(database.launch().start().value(sql), "(1,\"see postgres://app:[masked]@db\")");
}

#[test]
fn formulas_are_escaped_unless_raw_and_json_keeps_every_column() {
    let (mut client, directory) = exporting(&database());
    let sql = "SELECT unnest(?::text[]) AS \"=head\"";
    let params = json!([["=1+1", " @sum(a)", "+cmd|x", "-2+3", "\tx", "=a,b", "-5.5", "a=b"]]);
    assert_like!(client.call("pg_export", json!({"sql": sql, "params": params, "file": "safe.csv"})), {"escaped_cells": 7});
    assert_eq!(read(&directory, "safe.csv"), "'=head\n'=1+1\n' @sum(a)\n'+cmd|x\n'-2+3\n'\tx\n\"'=a,b\"\n-5.5\na=b\n");
    assert_like!(client.call("pg_export", json!({"sql": sql, "params": params, "file": "raw.CSV", "raw": true})), {"escaped_cells": "!"});
    assert!(read(&directory, "raw.CSV").starts_with("=head\n=1+1\n"));

    let sql =
        "SELECT 1 AS id, 9007199254740993 AS id, 1.10 AS id_2, true AS \"q\"\"\", NULL::int AS n, '=long text' AS t";
    client.call("pg_export", json!({"sql": sql, "file": "one.jsonl"}));
    assert_eq!(
        read(&directory, "one.jsonl"),
        "{\"id\":1,\"id_3\":\"9007199254740993\",\"id_2\":\"1.10\",\"q\\\"\":true,\"n\":null,\"t\":\"=long text\"}\n"
    );
}

#[test]
fn the_file_appears_whole_and_new_or_not_at_all() {
    let database = database();
    let (mut client, directory) = exporting(&database);
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("mine.csv"), "mine").unwrap();
    std::os::unix::fs::symlink(outside.path(), directory.path().join("door")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("x.csv"), directory.path().join("link.csv")).unwrap();
    let absolute = format!("{}/x.csv", outside.path().display());
    for file in [
        "mine.csv",
        "link.csv",
        "door/x.csv",
        "../x.csv",
        "a\\x.csv",
        &absolute,
        "x.txt",
        ".csv",
        "x.csv/",
        &format!("{}.csv", "n".repeat(300)),
    ] {
        assert_like!(client.call("pg_export", json!({"sql": "SELECT 1", "file": file})), {"kind": "arguments"});
    }
    assert_like!(client.call("pg_export", json!({"sql": "SELECT 1 / (50000 - g) FROM generate_series(1, 50000) g", "file": "x.csv"})), {"sqlstate": "22012"});
    assert_like!(client.call("pg_export", json!({"sql": "DROP TABLE t", "file": "x.csv"})), {"kind": "refused"});
    client.begin_call("pg_export", json!({"sql": SLOW, "file": "x.csv"}));
    eventually("it runs", || database.sessions(RUNNING) == 1);
    signal(client.child.id(), "TERM");
    client.child.wait().unwrap();

    let count = |directory: &TempDir| directory.path().read_dir().unwrap().count();
    assert_eq!((count(&directory), count(&outside), read(&directory, "mine.csv").as_str()), (3, 0, "mine"));
}

#[test]
fn a_killed_export_leaves_nothing() {
    for name in ["HUP", "KILL"] {
        let database = database();
        let (mut client, directory) = exporting(&database);
        client.begin_call("pg_export", json!({"sql": "SELECT generate_series(1, 2000000000)", "file": "x.csv"}));
        eventually("it runs", || database.sessions(RUNNING) == 1);
        signal(client.child.id(), name);
        client.child.wait().unwrap();
        assert_eq!(directory.path().read_dir().unwrap().count(), 0, "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_grow_stops_the_query_and_leaves_nothing() {
    let database = database();
    let directory = tempfile::tempdir().unwrap();
    let Launch(binary) =
        database.launch().env("PG_EXPORT_DIR", directory.path().display()).env("PG_STATEMENT_TIMEOUT", 0);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$0\""]).arg(binary.get_program());
    limited.env_clear().envs(binary.get_envs().map(|(name, value)| (name, value.unwrap())));
    let mut client = Launch(limited).start();
    let endless = json!({"sql": "SELECT generate_series(1, 2000000000)", "file": "x.csv"});
    assert_like!(client.call("pg_export", endless), {"error": "~Cannot write the file"});
    assert_eq!(client.value("SELECT 1"), 1);
    eventually("the query has stopped", || database.sessions(RUNNING) == 0);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
