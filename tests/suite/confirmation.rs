//! Asking the person before a destructive write.

use crate::pattern::assert_like;
use crate::protocol::stateless;
use crate::support::client::{Client, content};
use crate::support::cluster::{Database, database};
use serde_json::{Value, json};

fn stocked() -> Database<'static> {
    let database = database();
    database.sql("CREATE TABLE item (id int, label text DEFAULT 'x' CONSTRAINT named CHECK (label <> '')); INSERT INTO item VALUES (1), (2), (3)");
    database
}

fn asking(database: &Database) -> Client {
    database.launch().start().initialize("2025-06-18", json!({"elicitation": {}}))
}

fn answer(client: &mut Client, question: &Value, mut response: Value) -> Value {
    (response["jsonrpc"], response["id"]) = ("2.0".into(), question["id"].clone());
    client.send(&response);
    content(&client.receive())
}

#[test]
fn destructive_writes_are_asked_about_and_others_are_not() {
    let database = stocked();
    let mut client = asking(&database);
    for sql in [
        "DELETE FROM item",
        "UPDATE item SET id = (SELECT 1 WHERE true)",
        "WITH gone AS (DELETE FROM ONLY public.item RETURNING 1) SELECT 1 WHERE true",
        "CREATE TABLE old AS WITH gone AS (DELETE FROM item RETURNING *) TABLE gone",
        "TRUNCATE item",
        "DROP TABLE IF EXISTS absent, item",
        "ALTER TABLE item ADD n int, DROP label",
        "DO $$ BEGIN IF true THEN DELETE FROM item; END IF; END $$",
        "EXPLAIN ANALYZE DELETE FROM item",
    ] {
        client.begin_call("pg_execute_transaction", json!({"statements": ["INSERT INTO item VALUES (4)", sql]}));
        let question = client.receive();
        assert_like!(question, {"method": "elicitation/create", "params": {"message": format!("~{sql}")}});
        assert_like!(question, {"params": {"message": "~item (3 rows, "}});
        assert_eq!(database.sessions("xact_start IS NOT NULL"), 0);
        assert_like!(answer(&mut client, &question, json!({"result": {"action": "decline"}})), {"kind": "declined"});
    }
    assert_eq!(database.sql("SELECT count(*) FROM item"), "3");
    for sql in [
        "DELETE FROM item WHERE id = 9",
        "ALTER TABLE item ALTER label DROP DEFAULT, DROP CONSTRAINT named",
        "CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM item'",
        "EXPLAIN DELETE FROM item",
        "SELECT 'DROP TABLE item' FOR UPDATE",
    ] {
        assert_like!(client.execute(sql), {"committed": true});
    }
    assert_like!(client.call("pg_execute", json!({"sql": "DELETE FROM item", "dry_run": true})), {"rows_affected": 3});
}

#[test]
fn only_a_yes_runs_it() {
    let database = stocked();
    let mut client = asking(&database);
    let delete = json!({"sql": "DELETE FROM item"});
    let accept = |content| json!({"result": {"action": "accept", "content": content}});
    for response in [
        json!({"result": {"action": "cancel"}}),
        accept(json!({"ok": false})),
        accept(json!({})),
        json!({"error": {"code": -1, "message": ""}}),
    ] {
        client.begin_call("pg_execute", delete.clone());
        let question = client.receive();
        assert_like!(answer(&mut client, &question, response), {"kind": "declined"});
    }
    // A late yes to a cancelled call answers nothing else.
    let cancelled = client.begin_call("pg_execute", delete.clone());
    let old_question = client.receive();
    client.cancel(cancelled);
    client.begin_call("pg_execute", delete.clone());
    let question = client.receive();
    client.send(&json!({"jsonrpc": "2.0", "id": old_question["id"], "result": accept(json!({"ok": true}))["result"]}));
    client.request("ping", json!({}));
    assert_eq!(database.sql("SELECT count(*) FROM item"), "3");
    assert_like!(answer(&mut client, &question, accept(json!({"ok": true}))), {"rows_affected": 3});

    client.begin_call("pg_execute", json!({"sql": "DROP TABLE item"}));
    client.receive();
    client.close_input();
    assert_like!(content(&client.receive()), {"kind": "declined"});
}

#[test]
fn the_stateless_revision_asks_by_ending_the_call() {
    let database = stocked();
    let mut client = database.launch().start();
    let mut call = |sql: &str, responses: Value| {
        let meta = stateless(json!({"elicitation": {"form": {}}}));
        client.request(
            "tools/call",
            json!({"name": "pg_execute", "arguments": {"sql": sql}, "inputResponses": responses, "_meta": meta}),
        )
    };
    let asked = call("DELETE FROM item", json!({}));
    let (key, question) = asked["result"]["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_like!(question, {"method": "elicitation/create", "params": {"message": "~3 rows"}});
    let yes = json!({key: {"action": "accept", "content": {"ok": true}}});
    assert_like!(call("DROP TABLE item", yes.clone()), {"result": {"resultType": "input_required"}});
    assert_like!(content(&call("DELETE FROM item", json!({key: {"action": "decline"}}))), {"kind": "declined"});
    assert_like!(content(&call("DELETE FROM item", yes)), {"rows_affected": 3});
}

#[test]
fn clients_that_cannot_be_asked_run_as_before() {
    let database = stocked();
    for (settings, revision, capabilities) in [
        ("", "2025-11-25", json!({})),
        ("", "2025-11-25", json!({"elicitation": {"url": {}}})),
        ("", "2025-03-26", json!({"elicitation": {}})),
        ("PG_CONFIRM_DESTRUCTIVE=no", "2025-11-25", json!({"elicitation": {}})),
    ] {
        let mut client = database.launch().with(settings).start().initialize(revision, capabilities);
        assert_like!(client.execute("UPDATE item SET id = id"), {"rows_affected": 3});
    }
}
