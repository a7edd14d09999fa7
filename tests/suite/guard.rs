use crate::cases::version_number;
use crate::support::cluster::{SHARED, VERSION, database};
use crate::support::small_limits::LIMITS;
use mcp_postgresql::sql::guard::functions::{CATALOG_TABLES, classify, is_listed};
use mcp_postgresql::sql::guard::{Access, check};
use mcp_postgresql::sql::names::quote_name;
use serde_json::json;

/// `[run TOOL]` or `[refuse TOOL: REASON]`, with an optional version after the tool.
#[derive(Default)]
struct Heading<'a> {
    tool: &'a str,
    since: Option<&'a str>,
    /// The words that the error must contain.
    refusal: Option<&'a str>,
}

impl<'a> Heading<'a> {
    fn parse(line: &'a str) -> Self {
        let inside = line.trim_matches(['[', ']']);
        let (words, refusal) = inside.split_once(": ").map_or((inside, None), |(words, reason)| (words, Some(reason)));
        let words: Vec<&str> = words.split(' ').collect();
        assert_eq!(words[0], if refusal.is_some() { "refuse" } else { "run" }, "{line}");
        Self { tool: words[1], since: words.get(2).copied(), refusal }
    }
}

#[test]
fn statements_run_or_are_refused_as_marked() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY, label text); INSERT INTO item VALUES (1, 'pen')");
    let mut client = database.launch().start();
    let mut heading = Heading::default();
    let mut failures = Vec::new();
    for line in include_str!("../cases/guard.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            heading = Heading::parse(line);
            continue;
        }
        if heading.since.is_some_and(|since| *VERSION < version_number(since)) {
            continue;
        }
        let sql = line.replace('⏎', "\n");
        let arguments =
            if heading.tool == "pg_execute_transaction" { json!({"statements": [sql]}) } else { json!({"sql": sql}) };
        let result = client.call(heading.tool, arguments);
        let error = result["error"].as_str().unwrap_or_default();
        match heading.refusal {
            None if result.get("error").is_some() => failures.push(format!("must run: {line}\n{result}")),
            Some(reason) if result["kind"] != "refused" || !error.contains(reason) => {
                failures.push(format!("must be refused with {reason:?}: {line}\n{result}"));
            }
            _ => {}
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
    assert_eq!(database.sql("SELECT id FROM item"), "1");
}

#[test]
fn an_invalid_escape_gets_the_servers_own_error_in_every_tool() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY)");
    let mut client = database.launch().start();
    for name in [r#"U&"d\0000""#, r#"U&"d!+000000" UESCAPE '!'"#, r#"U&"d\zz""#, r#"U&"d\+110000""#] {
        let mut calls = Vec::new();
        for sql in [format!("SELECT {name}('')"), format!("SELECT * FROM {name}")] {
            calls.extend(["pg_query", "pg_explain", "pg_advise_indexes"].map(|tool| (tool, json!({"sql": sql}))));
        }
        for sql in [
            format!("SELECT {name}('')"),
            format!("DELETE FROM {name}"),
            format!("UPDATE item SET {name} = 1"),
            format!("DROP TABLE {name}"),
            format!("ALTER TABLE item DROP {name}"),
            format!("DO $$ BEGIN PERFORM {name}(); END $$"),
        ] {
            calls.extend(["pg_execute", "pg_migrate"].map(|tool| (tool, json!({"sql": sql}))));
            calls.push(("pg_execute_transaction", json!({"statements": [sql]})));
        }
        for (tool, arguments) in calls {
            let result = client.call(tool, arguments.clone());
            // Older servers decode a zero, and then reject it as a byte.
            let is_invalid =
                result["error"].to_string().contains("invalid Unicode escape") || result["sqlstate"] == "22021";
            assert!(is_invalid, "{tool} {arguments}: {result}");
        }
    }
}

#[test]
fn a_write_names_the_settings_that_it_sets() {
    for (sql, expected) in [
        ("SET LOCAL TIME ZONE 'UTC'", &["timezone"][..]),
        ("UPDATE item SET label = set_config('App.User', 'x', true)", &["app.user"]),
        ("DO $$ BEGIN SET LOCAL work_mem = '1MB'; PERFORM set_config('a.b', '', true); END $$", &["a.b", "work_mem"]),
        ("CREATE TABLE copy AS SELECT set_config('a.b', '', true)", &["a.b"]),
        ("CREATE FUNCTION f() RETURNS void LANGUAGE sql SET work_mem = '1MB' AS 'SET LOCAL a.b = 1'", &[]),
    ] {
        for access in [Access::Transaction, Access::Script] {
            assert_eq!(check(sql, 0, access, &LIMITS).unwrap().settings, expected, "{sql}");
        }
    }
}

/// Fails when a new PostgreSQL brings a function that nobody has judged.
#[test]
fn every_volatile_built_in_function_is_classed() {
    // Handlers and trigger functions are left out, since SQL cannot call them.
    let names = SHARED.sql(
        "SELECT DISTINCT proname FROM pg_proc p JOIN pg_type t ON t.oid = p.prorettype
         WHERE provolatile = 'v' AND pronamespace = 11 AND typname !~ '^(trigger|event_trigger|internal|.*_handler)$'
           AND NOT 'internal'::regtype::oid = ANY (proargtypes)",
    );
    assert!(names.lines().count() > 100);
    assert_eq!(names.lines().filter(|name| classify(name).is_none()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_catalog_that_can_be_changed_is_listed() {
    let names = SHARED
        .sql("SELECT relname FROM pg_class WHERE relnamespace = 11 AND (relkind = 'r' OR relname = 'pg_settings')");
    assert!(names.lines().count() > 40);
    assert_eq!(names.lines().filter(|name| !is_listed(CATALOG_TABLES, name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_keyword_that_needs_quotes_gets_them() {
    let words = SHARED.sql("SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'");
    assert!(words.lines().count() > 100);
    assert_eq!(words.lines().filter(|word| quote_name(word) == *word).collect::<Vec<_>>(), [""; 0]);
}
