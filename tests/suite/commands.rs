//! `call`, `check`, `--help` and `--version`.

use crate::connecting::assert_reads_work;
use crate::pattern::assert_like;
use crate::support::client::Launch;
use crate::support::cluster::database;
use serde_json::json;

#[test]
fn call_prints_json_and_its_status_says_how_it_went() {
    let database = database();
    let call = |arguments: &[&str], input: &str| database.launch().args(arguments).feed(input);
    let finished =
        call(&["--pg.read-only", "call", "pg_query", r#"{"sql":"SELECT 'a://b' AS u"}"#, "--pg.max-rows", "1"], "");
    let expected =
        "{\"columns\":[\"u\"],\"types\":[\"text\"],\"rows\":[[\"a://b\"]],\"row_count\":1,\"truncated\":false}\n";
    assert_eq!(
        (finished.status, finished.stdout.replace("unknown", "text").as_str(), finished.stderr.as_str()),
        (0, expected, "")
    );
    assert_like!(call(&["call", "pg_query", "-"], "\u{feff}{\r\n\"sql\": \"SELECT 2\"}\r\n").replies()[0], {"rows": [[2]]});

    database.sql("CREATE TABLE item (id int PRIMARY KEY)");
    let written = call(&["call", "pg_execute", r#"{"sql":"INSERT INTO item VALUES (1)"}"#], "");
    assert_like!(written.replies()[0], {"rows_affected": 1, "undo": "!", "undo_unavailable": "~call command"});

    let failed = call(&["call", "pg_query", r#"{"sql":"SELECT 1/0"}"#], "");
    assert_eq!((failed.status, &failed.replies()[0]["sqlstate"]), (1, &json!("22012")));
    for usage in [
        &["call"][..],
        &["call", "pg_nothing"],
        &["call", "pg_query", "SELECT 1"],
        &["call", "pg_query", "[]"],
        &["call", "pg_execute", "--pg.read-only"],
        &["check", "more"],
    ] {
        let finished = call(usage, "");
        assert!(finished.status == 2 && finished.stdout.is_empty() && !finished.stderr.is_empty(), "{usage:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_rows_print_as_a_table() {
    let Launch(binary) = database().launch();
    let call = format!(r#"'{}' call pg_query "$JSON""#, binary.get_program().display());
    let mut script = std::process::Command::new("script");
    script
        .args(["-qec", &call, "/dev/null"])
        .env_clear()
        .envs(binary.get_envs().map(|(name, value)| (name, value.unwrap())));
    script.env(
        "JSON",
        json!({"sql": "SELECT * FROM (VALUES (1, '界界'), (100, NULL), (2, E'a\\nb')) v(n, name)"}).to_string(),
    );
    let table = "   n | name\n-----+------\n   1 | 界界\n 100 | NULL\n   2 | a\\nb\n(3 rows)";
    assert_eq!(crate::support::run(script.stdin(std::process::Stdio::null())).replace('\r', ""), table);
}

#[test]
fn check_prints_a_role_that_can_read_everything_and_write_nothing() {
    let database = database();
    database.sql("CREATE SCHEMA \"Odd; one\"; CREATE TABLE \"Odd; one\".item (id serial PRIMARY KEY); INSERT INTO \"Odd; one\".item DEFAULT VALUES");
    let report = database.launch().with("PG_PASSWORD=private check").feed("");
    assert_eq!(report.status, 0);
    for words in [
        "PG_PASSWORD = (not shown), from the variable PG_PASSWORD",
        "TLS is off",
        "act as a superuser",
        "hypopg is missing",
    ] {
        assert!(report.stdout.contains(words), "{words}: {}", report.stdout);
    }
    database.sql(&report.stdout[report.stdout.find("CREATE ROLE").unwrap()..]);
    database.sql("CREATE TABLE later (id serial)");

    let mut client = database.launch().env("PG_USERNAME", "mcp_reader").start();
    assert_reads_work(&mut client, "\"Odd; one\".item");
    assert_eq!(client.value("SELECT count(*) FROM later"), 0);
    for sql in [
        "INSERT INTO later VALUES (1)",
        "DELETE FROM \"Odd; one\".item",
        "TRUNCATE later",
        "DROP TABLE later",
        "CREATE TABLE made ()",
        "SELECT nextval('later_id_seq')",
    ] {
        assert_like!(client.execute(sql), {"kind": "sql"});
    }
    let temporary = json!({"statements": ["CREATE TEMP TABLE made ()", "SELECT 1"]});
    assert_like!(client.call("pg_execute_transaction", temporary), {"kind": "sql"});
    // The privileges hold without the read-only default too.
    let mut unguarded =
        database.launch().with("PG_USERNAME=mcp_reader PGOPTIONS=-cdefault_transaction_read_only=off").start();
    assert_like!(unguarded.execute("INSERT INTO later VALUES (1)"), {"sqlstate": "42501"});
    let report = database.launch().with("PG_USERNAME=mcp_reader PG_READ_ONLY=1 check").feed("").stdout;
    assert!(report.contains("can read 2 and change 0 of the 2") && !report.contains("CREATE ROLE"), "{report}");
}

#[test]
fn help_and_version_need_no_valid_settings() {
    let run = |flag| Launch::unconnected().with("PG_PORT=nonsense").args(&[flag]).feed("");
    assert_eq!(run("--version").stdout, format!("mcp-postgresql {}\n", env!("CARGO_PKG_VERSION")));
    let help = run("--help");
    assert!(help.status == 0 && help.stdout.contains("--pg.max-rows, PG_MAX_ROWS"));
}
