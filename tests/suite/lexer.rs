//! Seeded property tests of the lexer and the guard.

use crate::support::cluster::{SHARED, driver};
use fastrand::Rng;
use mcp_postgresql::config::Limits;
use mcp_postgresql::sql::change::Change;
use mcp_postgresql::sql::guard::{Access, check};
use mcp_postgresql::sql::lexer::{Kind, tokenize};
use mcp_postgresql::sql::shape::statements;
use postgres::SimpleQueryMessage;

const LIMITS: Limits =
    Limits { rows: 9, cell_chars: 9, result_chars: 999, statements: 9, statement_timeout: None, lock_timeout: None };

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

/// Each accepted text is a list of SELECTs of strings, so the server's rows show where it saw each token end.
#[test]
fn lexer_agrees_with_the_server_about_literals_comments_and_statements() {
    let mut server = driver(SHARED.port, "postgres");
    let mut rng = Rng::with_seed(1);
    let (mut accepted, mut unterminated) = (0, 0);
    for _ in 0..6000 {
        let item = |rng: &mut Rng| {
            format!("{} {}", enclosed(rng, QUOTES), if rng.bool() { enclosed(rng, GAPS) } else { String::new() })
        };
        let sql = format!("SELECT {}{}{}", item(&mut rng), rng.choice([", ", "; SELECT "]).unwrap(), item(&mut rng));
        match server.simple_query(&sql) {
            Ok(messages) => {
                let row = |message: &SimpleQueryMessage| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some((0..row.len()).map(|at| row.get(at).unwrap().to_owned()).collect())
                    }
                    _ => None,
                };
                let theirs: Vec<Vec<String>> = messages.iter().filter_map(row).collect();
                let tokens = tokenize(&sql).unwrap_or_else(|error| panic!("{sql:?}: {error}"));
                let strings = |statement: &[mcp_postgresql::sql::lexer::Token]| {
                    statement.iter().filter(|token| token.kind == Kind::String).map(|token| token.value()).collect()
                };
                assert_eq!(
                    statements(&tokens).into_iter().map(strings).collect::<Vec<Vec<String>>>(),
                    theirs,
                    "{sql:?}"
                );
                accepted += 1;
            }
            Err(error) if error.as_db_error().unwrap().message().starts_with("unterminated") => {
                assert!(tokenize(&sql).is_err(), "{sql:?}");
                unterminated += 1;
            }
            Err(_) => {}
        }
    }
    assert!(accepted > 1500 && unterminated > 200, "only {accepted} accepted and {unterminated} unterminated");
}

#[test]
fn no_text_panics_the_guard() {
    let lines: Vec<&str> = include_str!("../cases/guard.txt").lines().collect();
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
            assert_eq!(statements(&tokenize(statement.text()).unwrap()).len(), 1);
            Change::of(&statement);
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
    ] {
        let sql = format!("{start}{} 1 {}", unit.repeat(100_000), if start.contains('$') { "$$" } else { "" });
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            sender.send([Access::Read, Access::Write].map(|access| check(&sql, 0, access, &LIMITS).is_ok()))
        });
        assert!(receiver.recv_timeout(crate::support::PATIENCE).is_ok(), "{start}{unit}…");
    }
}
