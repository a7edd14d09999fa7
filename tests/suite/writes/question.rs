//! What the person reads, and whose yes counts.

use crate::pattern::assert_like;
use crate::support::client::{Client, Launch, content};
use crate::support::cluster::{Database, database};
use serde_json::{Value, json};

fn stocked() -> Database<'static> {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item SELECT generate_series(1, 1234)");
    database
}

fn eliciting(launch: Launch) -> Client {
    launch.start().initialize("2025-06-18", json!({"elicitation": {}}))
}

/// Gives the question's text, and the result of the answer.
fn ask(client: &mut Client, tool: &str, arguments: Value, is_yes: bool) -> (String, Value) {
    client.begin_call(tool, arguments);
    let question = client.receive();
    assert_like!(question, {"method": "elicitation/create"});
    let answer =
        if is_yes { json!({"action": "accept", "content": {"ok": true}}) } else { json!({"action": "decline"}) };
    client.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
    (question["params"]["message"].as_str().unwrap().into(), content(&client.receive()))
}

/// Checks the order of the parts, and gives the reasons, the line about undo, and the rest.
#[track_caller]
fn parts(text: &str) -> (String, &str, String) {
    let mut lines = text.lines().filter(|line| !line.is_empty()).peekable();
    assert!(lines.next().unwrap().starts_with("Allow this write on "), "{text}");
    let reasons: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("- "))).collect();
    let undo = lines.next().unwrap_or_default();
    let openings = ["It can be undone", "It should be possible to undo", "It cannot be undone"];
    assert!(!reasons.is_empty() && openings.iter().any(|opening| undo.starts_with(opening)), "{text}");
    (reasons.join("\n"), undo, lines.collect::<Vec<_>>().join("\n"))
}

#[test]
fn the_reasons_come_first_and_then_whether_it_can_be_undone() {
    let database = stocked();
    let mut client = eliciting(database.launch());
    let mut statements: Vec<_> =
        (1..=30).map(|id| format!("UPDATE item SET n = length('{}') WHERE id = {id}", "x".repeat(100))).collect();
    statements.push("DELETE FROM item".into());
    let (text, _) = ask(&mut client, "pg_execute_transaction", json!({"statements": statements}), false);
    let (reasons, undo, sql) = parts(&text);
    assert!(
        reasons.contains("1264 rows") && !undo.contains("cannot") && sql.starts_with("public.item: 30 rows updated"),
        "{text}"
    );

    let mut client = eliciting(database.launch().env("PG_UNDO_ROWS", 5));
    let (text, _) = ask(&mut client, "pg_execute", json!({"sql": "DELETE FROM item WHERE id <= 11"}), false);
    assert!(parts(&text).1.starts_with("It cannot be undone"), "{text}");
}

#[test]
fn the_question_for_an_undo_shows_the_write_that_it_takes_back() {
    let database = stocked();
    let mut client = eliciting(database.launch());
    assert_like!(client.execute("INSERT INTO item SELECT generate_series(2001, 4000)"), {"undo": "~"});
    let (text, result) = ask(&mut client, "pg_undo", json!({}), true);
    let (reasons, _, sql) = parts(&text);
    assert!(reasons.contains("2000") && sql.contains("INSERT INTO item SELECT"), "{text}");
    assert_like!(result, {"committed": true});
}

#[test]
fn a_cascading_drop_names_all_that_goes() {
    let database = database();
    database.sql("CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'");
    let tables: Vec<_> = ('a'..='l').map(|letter| format!("table_{letter}")).collect();
    let create = |table| {
        format!(
            "CREATE TABLE {table} (n int); CREATE TRIGGER stamp BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE PROCEDURE stamp();"
        )
    };
    database.sql(&tables.iter().map(create).collect::<String>());
    let (text, _) =
        ask(&mut eliciting(database.launch()), "pg_execute", json!({"sql": "DROP FUNCTION stamp() CASCADE"}), false);
    let (reasons, ..) = parts(&text);
    assert!(tables.iter().all(|table| reasons.contains(table)), "{text}");
}

#[test]
fn confirming_by_token_never_elicits() {
    let database = stocked();
    let mut client = eliciting(database.launch().env("PG_CONFIRM_BY", "token"));
    let asked = client.execute("DELETE FROM item");
    assert_like!(asked, {"kind": "needs_confirmation", "confirm": "~"});
    assert_like!(client.call("pg_execute", json!({"sql": "DELETE FROM item", "confirm": asked["confirm"]})), {"committed": true});
}

#[test]
fn confirming_by_person_takes_no_other_yes() {
    let (database, directory) = (stocked(), tempfile::tempdir().unwrap());
    let launch = |by| database.launch().env("PG_UNDO_DIR", directory.path().display()).env("PG_CONFIRM_BY", by);
    let named = |by| launch(by).start().initialize("2025-06-18", json!({}));
    let sql = "DELETE FROM item";
    let token = named("auto").execute(sql)["confirm"].clone();
    let calls = [json!({"sql": sql}), json!({"sql": sql, "confirm": token}), json!({"sql": sql, "expect_rows": 1234})];
    for arguments in calls {
        let by_command =
            launch("person").args(&["call", "pg_execute", &arguments.to_string()]).feed("").replies().remove(0);
        let by_script = launch("person").start().call("pg_execute", arguments.clone());
        for result in [by_command, by_script, named("person").call("pg_execute", arguments.clone())] {
            assert_like!(result, {"kind": "refused", "confirm": "!"});
            assert!(result.to_string().contains("PG_CONFIRM_BY"), "{result}");
        }
        assert_like!(ask(&mut eliciting(launch("person")), "pg_execute", arguments, false).1, {"kind": "declined"});
    }
    assert_like!(named("person").execute("DELETE FROM item WHERE id = 1"), {"committed": true});
    let (_, result) = ask(&mut eliciting(launch("person")), "pg_execute", json!({"sql": sql}), true);
    assert_like!(result, {"committed": true, "rows_affected": 1233});
}
