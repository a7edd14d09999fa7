use mcp_postgresql::audit::{AuditFile, AuditLine, STATEMENT_CHARS, TableRows};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

fn new_file() -> (TempDir, PathBuf, AuditFile) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("audit.jsonl");
    let audit = AuditFile::open(&path).unwrap();
    (directory, path, audit)
}

fn line(call: &str) -> AuditLine {
    AuditLine {
        call: call.into(),
        server: "default".into(),
        database: "shop".into(),
        user: "app".into(),
        tool: "pg_health".into(),
        outcome: "done".into(),
        ..AuditLine::default()
    }
}

fn full_line() -> AuditLine {
    AuditLine {
        client: Some("editor".into()),
        tool: "pg_execute_transaction".into(),
        sql: vec!["UPDATE t SET password = 'x'".into(), "TRUNCATE u".into()],
        outcome: "sql".into(),
        other: Some(("prod".into(), "shop".into())),
        role: Some("tenant".into()),
        settings: vec!["app.tenant=7".into()],
        arguments: [("timeout".to_owned(), 5.into())].into_iter().collect(),
        sqlstate: Some("40001".into()),
        rows_returned: Some(0),
        transaction_id: Some(731),
        rows: vec![TableRows { table: "public.t".into(), inserted: 0, updated: 2, deleted: 0 }],
        emptied: vec!["public.u".into()],
        dropped: vec!["public.v".into()],
        confirmed_by: Some("person".into()),
        undoes: Some("u1".into()),
        undo: Some("u2".into()),
        duration: Duration::from_micros(12_700),
        ..line("2")
    }
}

fn records(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_format_is_exactly_this() {
    let (_directory, path, audit) = new_file();
    audit.append(&line("1"), false).unwrap();
    audit.append(&full_line(), true).unwrap();
    let mut text = fs::read_to_string(&path).unwrap();
    for record in records(&path) {
        let time = record["time"].as_str().unwrap();
        assert_eq!(time.replace(|character: char| character.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
        text = text.replace(time, "T");
    }
    let expected = concat!(
        r#"{"v":1,"time":"T","call":"1","server":"default","database":"shop","user":"app","client":null,"#,
        r#""tool":"pg_health","sql":null,"outcome":"done","duration_ms":0}"#,
        "\n",
        r#"{"v":1,"time":"T","call":"2","server":"default","database":"shop","user":"app","client":"editor","#,
        r#""tool":"pg_execute_transaction","sql":"UPDATE t SET password = '[masked]';\nTRUNCATE u","outcome":"sql","#,
        r#""role":"tenant","settings":{"app.tenant":"7"},"arguments":{"timeout":5},"#,
        r#""other_server":"prod","other_database":"shop","sqlstate":"40001","rows_returned":0,"transaction_id":731,"#,
        r#""rows":[{"table":"public.t","updated":2}],"#,
        r#""emptied":["public.u"],"dropped":["public.v"],"confirmed_by":"person","undoes":"u1","undo":"u2","#,
        r#""duration_ms":12}"#,
        "\n",
    );
    assert_eq!(text, expected);
}

#[test]
fn the_page_lists_every_member_in_order() {
    let (_directory, path, audit) = new_file();
    audit.append(&full_line(), false).unwrap();
    let section =
        include_str!("../../docs/formats.md").split("\n\n").find(|part| part.starts_with("| Member")).unwrap();
    let listed: Vec<&str> = section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(records(&path)[0].as_object().unwrap().keys().collect::<Vec<_>>(), listed);
}

#[test]
fn each_statement_is_masked_and_then_cut() {
    let (_directory, path, audit) = new_file();
    let long = format!("SELECT '{}'", "é".repeat(STATEMENT_CHARS));
    let secret = format!("SELECT '{}' = token", "x".repeat(STATEMENT_CHARS));
    audit.append(&AuditLine { sql: vec![long, secret], ..line("1") }, false).unwrap();
    let kept = "é".repeat(STATEMENT_CHARS - 8);
    assert_eq!(
        records(&path)[0]["sql"],
        format!("SELECT '{kept}…[truncated, 10009 chars];\nSELECT '[masked]' = token")
    );
}

#[test]
fn a_torn_line_does_not_spoil_the_next() {
    let (_directory, path, audit) = new_file();
    fs::write(&path, "{\"v\":1,\"ti").unwrap();
    audit.append(&line("1"), true).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let (torn, next) = text.split_once('\n').unwrap();
    assert_eq!(torn, "{\"v\":1,\"ti");
    assert_eq!(serde_json::from_str::<Value>(next).unwrap()["call"], "1");
}

#[test]
fn lines_follow_the_name_after_a_rotation_and_stay_private() {
    let (directory, path, audit) = new_file();
    let rotated = directory.path().join("audit.1");
    audit.append(&line("1"), false).unwrap();
    fs::rename(&path, &rotated).unwrap();
    audit.append(&line("2"), true).unwrap();
    for (file, call) in [(&rotated, "1"), (&path, "2")] {
        assert_eq!(records(file).iter().map(|record| &record["call"]).collect::<Vec<_>>(), [call]);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn writers_that_share_the_file_never_mix_their_lines() {
    let (_directory, path, _audit) = new_file();
    let long = AuditLine { sql: vec!["x".repeat(9000)], ..line("1") };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let audit = AuditFile::open(&path).unwrap();
                for _ in 0..50 {
                    audit.append(&long, false).unwrap();
                }
            });
        }
    });
    assert_eq!(records(&path).len(), 200);
}

#[test]
fn a_path_that_cannot_be_written_is_an_error() {
    let (directory, path, audit) = new_file();
    assert!(AuditFile::open(directory.path()).is_err());
    directory.close().unwrap();
    assert!(AuditFile::open(&path).is_err());
    assert!(audit.append(&line("1"), true).is_err());
}
