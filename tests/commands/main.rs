//! What the guard reads in a statement. These tests need no server.

mod facts;
mod placeholders;
#[path = "../support/small_limits.rs"]
mod small_limits;
mod texts;

use mcp_postgresql::sql::guard::{self, Access, Statement};
use small_limits::LIMITS;

/// Each `?` in the text is a placeholder.
fn check(sql: &str) -> Statement {
    guard::check(sql, sql.matches('?').count(), Access::Transaction, &LIMITS)
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
}

/// A case is a line of SQL, and then an indented line with all of its facts, or with "nothing".
fn check_cases(cases: &str, facts_of: fn(&Statement) -> Vec<String>) {
    let lines: Vec<&str> = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut failures = Vec::new();
    for case in lines.chunks(2) {
        let (sql, expected) = (case[0], case[1].strip_prefix("  ").expect("facts are indented"));
        let facts = facts_of(&check(sql));
        let actual = if facts.is_empty() { "nothing".to_owned() } else { facts.join("; ") };
        if actual != expected {
            failures.push(format!("{sql}\n  expected: {expected}\n  actual:   {actual}"));
        }
    }
    assert!(!lines.is_empty() && failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn verbs_are_read() {
    check_cases(include_str!("verbs.txt"), facts::of_verb);
}

#[test]
fn changes_are_taken_apart() {
    check_cases(include_str!("changes.txt"), facts::of_change);
}

#[test]
fn effects_are_found() {
    check_cases(include_str!("effects.txt"), facts::of_effects);
}

#[test]
fn only_the_first_functions_are_listed() {
    let calls: Vec<String> = (0..300).map(|number| format!("f{number}(f0())")).collect();
    let functions = check(&format!("SELECT {}", calls.join(", "))).command.functions;
    assert_eq!((functions.len(), functions[199].as_str()), (200, "f199"));
}

#[test]
fn long_names_are_cut_as_the_server_cuts_them() {
    let statement = check(&format!("DELETE FROM {}", "é".repeat(40)));
    assert_eq!(statement.command.targets[0].last(), "é".repeat(31));
}
