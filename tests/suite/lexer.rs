//! Seeded property tests of the lexer and the guard.

use crate::support::cluster::{SHARED, driver};
use crate::support::small_limits::LIMITS;
use fastrand::Rng;
use mcp_postgresql::sql::guard::{Access, check};
use mcp_postgresql::sql::text::{statements, strings};
use postgres::SimpleQueryMessage;

/// What might end a literal or a comment early, or keep it open.
const TRICKY: &[&str] = &[
    "'",
    "''",
    "\\",
    "\\\\",
    "\\'",
    "\"",
    "$$",
    "$a$",
    "$",
    "--",
    "/*",
    "*/",
    ";",
    "\n",
    "\r",
    " ",
    "a",
    "界",
    "\\x41",
    "\\101",
    "\\0041",
    "'\n'",
    "' --\n '",
    ", '",
    "; SELECT '",
];

const QUOTES: &[(&str, &str)] = &[("'", "'"), ("E'", "'"), ("e'", "'"), ("U&'", "'"), ("$$", "$$"), ("$a$", "$a$")];
const GAPS: &[(&str, &str)] = &[("/*", "*/"), ("--", "\n"), ("AS \"", "\""), ("/*/*", "*/*/")];

fn enclosed(rng: &mut Rng, pairs: &[(&str, &str)]) -> String {
    let (open, close) = rng.choice(pairs).unwrap();
    format!("{open}{}{close}", (0..rng.usize(..4)).map(|_| *rng.choice(TRICKY).unwrap()).collect::<String>())
}

fn select_item(rng: &mut Rng) -> String {
    format!("{} {}", enclosed(rng, QUOTES), if rng.bool() { enclosed(rng, GAPS) } else { String::new() })
}

fn row_values(message: &SimpleQueryMessage) -> Option<Vec<String>> {
    let SimpleQueryMessage::Row(row) = message else { return None };
    Some((0..row.len()).map(|at| row.get(at).unwrap().to_owned()).collect())
}

/// Each accepted text is a list of SELECTs of strings, so the server's rows show where it saw each token end.
#[test]
fn lexer_agrees_with_the_server_about_literals_comments_and_statements() {
    let mut server = driver(SHARED.port, "postgres");
    let mut rng = Rng::with_seed(1);
    let (mut accepted, mut unterminated) = (0, 0);
    for _ in 0..6000 {
        let sql = format!(
            "SELECT {}{}{}",
            select_item(&mut rng),
            rng.choice([", ", "; SELECT "]).unwrap(),
            select_item(&mut rng)
        );
        match server.simple_query(&sql) {
            Ok(messages) => {
                let theirs: Vec<Vec<String>> = messages.iter().filter_map(row_values).collect();
                let texts = statements(&sql).unwrap_or_else(|error| panic!("{sql:?}: {error}"));
                let ours: Vec<Vec<String>> = texts.into_iter().map(|text| strings(text).unwrap()).collect();
                assert_eq!(ours, theirs, "{sql:?}");
                accepted += 1;
            }
            Err(error) if error.as_db_error().unwrap().message().starts_with("unterminated") => {
                assert!(statements(&sql).is_err(), "{sql:?}");
                unterminated += 1;
            }
            Err(_) => {}
        }
    }
    assert!(accepted > 1500 && unterminated > 200, "only {accepted} accepted and {unterminated} unterminated");
}

#[test]
fn no_text_panics_the_guard() {
    let lines: Vec<&str> = [
        include_str!("../cases/guard.txt"),
        include_str!("../commands/changes.txt"),
        include_str!("../commands/effects.txt"),
    ]
    .into_iter()
    .flat_map(str::lines)
    .filter(|line| !line.starts_with(['#', '[', ' ']))
    .collect();
    let words: Vec<&str> = lines
        .iter()
        .flat_map(|line| line.split_inclusive([' ', '(', ')', '\'', ';', '.']))
        .chain(TRICKY.iter().copied())
        .chain(["?", "??"])
        .collect();
    let mut rng = Rng::with_seed(2);
    let mut passed = 0;
    for _ in 0..30_000 {
        let mut pieces: Vec<&str> = rng.choice(&lines).unwrap().split_inclusive([' ', '(', ')', '\'']).collect();
        for _ in 0..rng.usize(..4) {
            let at = rng.usize(..=pieces.len());
            match rng.u8(..4) {
                0 => pieces.truncate(at),
                1 => drop(pieces.drain(at..pieces.len().min(at + 1))),
                _ => pieces.insert(at, rng.choice(&words).unwrap()),
            }
        }
        let access = rng.choice([Access::Read, Access::Write, Access::Transaction]).unwrap();
        if let Ok(statement) = check(&pieces.concat(), usize::from(rng.u8(..8) == 0), access, &LIMITS) {
            assert_eq!(statements(statement.text()).unwrap().len(), 1);
            if let Some(change) = statement.command.change.clone() {
                for span in [Some(change.target), change.sources, change.condition].into_iter().flatten() {
                    assert!(statements(&statement.text()[span]).is_ok_and(|found| !found.is_empty()), "{pieces:?}");
                }
            }
            passed += 1;
        }
    }
    assert!(passed > 3000, "only {passed} reached the end of the guard");
}

#[test]
fn deep_or_repetitive_text_is_judged_without_hanging() {
    for (start, unit) in [
        ("SELECT ", "("),
        ("SELECT ", "set_config("),
        ("WITH ", "a AS (SELECT 1), "),
        ("DO $$", "IF a THEN "),
        ("DO $$", "FOR a IN ("),
        ("", ";"),
        ("SELECT ", "update ("),
        ("CREATE FUNCTION f() ", "SET a."),
        ("UPDATE t SET a = 1 WHERE ", "a = 1::int AND ("),
        ("MERGE INTO t USING s ON ", "CASE WHEN as as "),
        ("ALTER TABLE t ", "ALTER a TYPE int USING (a), "),
        ("SELECT ", "setval("),
    ] {
        let sql = format!("{start}{} 1 {}", unit.repeat(100_000), if start.contains('$') { "$$" } else { "" });
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            sender.send([Access::Read, Access::Write].map(|access| check(&sql, 0, access, &LIMITS).is_ok()))
        });
        assert!(receiver.recv_timeout(crate::support::PATIENCE).is_ok(), "{start}{unit}…");
    }
}
