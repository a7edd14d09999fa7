//! Asking the person before a write that loses much. `tests/cases/confirm.cases` says which writes those are.

use crate::pattern::assert_like;
use crate::protocol::stateless;
use crate::support::client::{Client, content};
use crate::support::cluster::{Database, database};
use mcp_postgresql::db::Session;
use mcp_postgresql::mcp::{Exchange, Handler, McpServer, Request};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

fn stocked() -> Database<'static> {
    let database = database();
    database.sql(
        "CREATE TABLE item (id int, label text DEFAULT 'x' CONSTRAINT named CHECK (label <> ''));
         INSERT INTO item SELECT generate_series(1, 1234); CREATE TABLE small AS SELECT generate_series(1, 3) n",
    );
    database
}

fn asking(database: &Database) -> Client {
    database.launch().env("PG_HOST", "127.0.0.1").start().initialize("2025-06-18", json!({"elicitation": {}}))
}

fn yes() -> Value {
    json!({"result": {"action": "accept", "content": {"ok": true}}})
}

fn no() -> Value {
    json!({"result": {"action": "decline"}})
}

fn respond(client: &mut Client, question: &Value, mut response: Value) -> Value {
    (response["jsonrpc"], response["id"]) = ("2.0".into(), question["id"].clone());
    client.send(&response);
    client.receive()
}

#[track_caller]
fn answer(client: &mut Client, question: &Value, response: Value) -> Value {
    content(&respond(client, question, response))
}

#[track_caller]
fn assert_mentions(question: &Value, parts: &[&str]) {
    for part in parts {
        assert_like!(question, {"method": "elicitation/create", "params": {"message": format!("~{part}")}});
    }
}

#[test]
fn a_question_hides_a_parameter_for_a_masked_column() {
    let database = database();
    database.sql(
        "CREATE TABLE member (name text, api_key text); INSERT INTO member SELECT n, n FROM generate_series(1, 1234) n",
    );
    let mut client = asking(&database);
    client.begin_call(
        "pg_execute",
        json!({"sql": "UPDATE member SET name = ?, api_key = ?", "params": ["Ann", "hunter2"]}),
    );
    assert_mentions(&client.receive(), &["Parameters: \"Ann\", [masked]"]);
    database.sql(
        "CREATE TABLE setting AS SELECT 'smtp_password'::text AS key, n::text AS value FROM generate_series(1, 1234) n",
    );
    let mut client = asking(&database);
    let sql = "UPDATE setting SET value = ? WHERE key = ?";
    client.begin_call("pg_execute", json!({"sql": sql, "params": ["hunter2", "smtp_password"]}));
    assert_mentions(&client.receive(), &["Parameters: [masked], \"smtp_password\""]);
}

#[test]
fn destructive_writes_are_asked_about_and_others_are_not() {
    let database = stocked();
    database.sql("CREATE FUNCTION purge() RETURNS void LANGUAGE sql AS 'DELETE FROM item'");
    let mut client = asking(&database);
    for sql in [
        "DELETE FROM item",
        "DELETE FROM item WHERE true",
        "UPDATE item SET id = (SELECT 1 WHERE true)",
        "WITH gone AS (DELETE FROM ONLY public.item RETURNING 1) SELECT 1 WHERE true",
        "CREATE TABLE old AS WITH gone AS (DELETE FROM item RETURNING *) TABLE gone",
        "TRUNCATE item",
        "DROP TABLE IF EXISTS absent, item",
        "ALTER TABLE item ADD n int, DROP label",
        "DO $$ BEGIN IF true THEN DELETE FROM item; END IF; END $$",
        "EXPLAIN ANALYZE DELETE FROM item",
        "SELECT purge()",
    ] {
        client.begin_call("pg_execute_transaction", json!({"statements": ["INSERT INTO small VALUES (4)", sql]}));
        let question = client.receive();
        assert_mentions(&question, &[sql, "item", "1234"]);
        assert_eq!(database.sessions("xact_start IS NOT NULL"), 0, "{sql}");
        database.sql("BEGIN; LOCK item, small NOWAIT; COMMIT");
        let declined = answer(&mut client, &question, no());
        assert_like!(declined, {"kind": "declined", "hint": "~PG_CONFIRM_BY"});
    }
    assert_eq!(database.sql("SELECT count(*), (SELECT count(*) FROM small) FROM item"), "1234|3");
    for sql in [
        "DELETE FROM item WHERE id = 9",
        "UPDATE small SET n = 0",
        "DELETE FROM small",
        "ALTER TABLE item ALTER label DROP DEFAULT, ALTER label DROP NOT NULL",
        "CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM item'",
        "EXPLAIN DELETE FROM item",
        "SELECT 'DROP TABLE item' FOR UPDATE",
    ] {
        assert_like!(client.execute(sql), {"committed": true});
    }
    assert_like!(client.call("pg_execute", json!({"sql": "DELETE FROM item", "dry_run": true})), {"rows_affected": 1233});
}

#[test]
fn the_question_says_where_what_and_how_many() {
    let database = database();
    database.sql(
        "CREATE TABLE owner (name text PRIMARY KEY); CREATE TABLE pet (owner text REFERENCES owner ON DELETE CASCADE);
         INSERT INTO owner VALUES ('Ada'), ('Grace'); INSERT INTO pet SELECT 'Grace' FROM generate_series(1, 4321)",
    );
    let mut client = asking(&database);
    let (sql, address) = ("DELETE FROM owner WHERE name = ?", format!("127.0.0.1:{}", database.cluster.port));
    client.begin_call("pg_execute", json!({"sql": sql, "params": ["Grace"]}));
    let question = client.receive();
    assert_mentions(&question, &[&database.name, &address, sql, "Grace", "pet", "4321"]);
    answer(&mut client, &question, no());
    client.begin_call("pg_execute", json!({"sql": "TRUNCATE owner CASCADE"}));
    assert_mentions(&client.receive(), &["pet", "4321"]);
}

#[test]
fn only_a_yes_runs_it() {
    let database = stocked();
    let mut client = asking(&database);
    let delete = json!({"sql": "DELETE FROM item"});
    for response in [
        json!({"result": {"action": "cancel"}}),
        json!({"result": {"action": "accept", "content": {"ok": false}}}),
        json!({"result": {"action": "accept", "content": {"ok": "no"}}}),
        json!({"result": {}}),
        json!({"error": {"code": -32001, "message": "Request timed out"}}),
        json!({"error": {"code": -32603, "message": "Internal error"}}),
    ] {
        client.begin_call("pg_execute", delete.clone());
        let question = client.receive();
        assert_like!(answer(&mut client, &question, response), {"kind": "declined", "confirm": "!"});
    }
    // A late yes to a cancelled call answers nothing else.
    let cancelled = client.begin_call("pg_execute", delete.clone());
    let old_question = client.receive();
    assert_like!(client.request("tools/list", json!({})), {"result": {}});
    client.cancel(cancelled);
    let withdrawal = client.receive();
    assert_eq!(withdrawal["method"], "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], old_question["id"]);
    client.begin_call("pg_execute", delete.clone());
    let question = client.receive();
    client.send(&json!({"jsonrpc": "2.0", "id": old_question["id"], "result": yes()["result"]}));
    client.request("ping", json!({}));
    assert_eq!(database.sql("SELECT count(*) FROM item"), "1234");
    assert_like!(answer(&mut client, &question, yes()), {"rows_affected": 1234});

    client.begin_call("pg_execute", json!({"sql": "DROP TABLE small"}));
    client.receive();
    client.close_input();
    assert_like!(content(&client.receive()), {"kind": "declined"});
}

#[test]
fn a_model_cannot_answer_for_a_person_who_can_be_asked() {
    let database = stocked();
    let mut client = asking(&database);
    for arguments in
        [json!({"sql": "DELETE FROM item", "expect_rows": 1234}), json!({"sql": "DELETE FROM item", "confirm": "yes"})]
    {
        client.begin_call("pg_execute", arguments);
        let question = client.receive();
        assert_mentions(&question, &["1234"]);
        assert_like!(answer(&mut client, &question, no()), {"kind": "declined"});
    }
}

#[test]
fn a_client_that_turns_out_to_have_no_forms_gets_a_token() {
    let database = stocked();
    let mut client = asking(&database);
    for failure in [
        json!({"error": {"code": -32601, "message": "Method not found"}}),
        json!({"error": {"code": -32600, "message": "Elicitation not supported"}}),
        json!({"result": {"action": "accept"}}),
        json!({"result": {"action": "accept", "content": {}}}),
    ] {
        client.begin_call("pg_execute", json!({"sql": "DELETE FROM item"}));
        let question = client.receive();
        let stopped = answer(&mut client, &question, failure.clone());
        assert_like!(stopped, {"kind": "needs_confirmation", "effects": [{"table": "public.item", "deleted": 1234}]});
        assert_eq!(database.sql("SELECT count(*) FROM item"), "1234");

        client.begin_call("pg_execute", json!({"sql": "DELETE FROM item", "confirm": stopped["confirm"]}));
        let mut reply = client.receive();
        // Trying the person once more would be right too.
        if reply["method"] == "elicitation/create" {
            reply = respond(&mut client, &reply, failure);
        }
        assert_like!(content(&reply), {"committed": true, "rows_affected": 1234});
        database.sql("INSERT INTO item SELECT generate_series(1, 1234)");
    }
}

/// The real wait is five minutes, so a handler of its own asks here. `only_a_yes_runs_it` shows that no response
/// means `declined`.
#[test]
fn an_unanswered_question_is_withdrawn_and_its_late_answer_counts_for_nothing() {
    struct AskTwice;
    impl Handler for AskTwice {
        fn answer_at_once(&self, request: &Request) -> Value {
            request.result(json!({}))
        }

        fn handle(&self, request: &Request, exchange: &Exchange, _: Option<Session>) -> Option<Session> {
            let ask = || exchange.ask("elicitation/create", json!({}), Duration::from_millis(50));
            let first = ask();
            // The late answer arrives meanwhile.
            std::thread::sleep(Duration::from_millis(300));
            exchange.reply(request.result(json!([first, ask()])));
            None
        }
    }
    let ((input, mut to_server), (from_server, output)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    std::thread::spawn(move || McpServer::new(AskTwice, output).run(input));
    let mut lines = BufReader::new(from_server).lines();
    let mut receive = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    writeln!(to_server, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call"})).unwrap();
    for _ in 0..2 {
        let (question, withdrawal) = (receive(), receive());
        assert_eq!(withdrawal["method"], "notifications/cancelled");
        assert_eq!(withdrawal["params"]["requestId"], question["id"]);
        writeln!(to_server, "{}", json!({"jsonrpc": "2.0", "id": question["id"], "result": yes()["result"]})).unwrap();
    }
    assert_eq!(receive()["result"], json!([null, null]));
}

#[test]
fn it_asks_again_when_the_second_run_does_noticeably_more() {
    let database = stocked();
    let mut client = asking(&database);
    client.begin_call("pg_execute", json!({"sql": "DELETE FROM item WHERE id > 0"}));
    let first = client.receive();
    database.sql("INSERT INTO item SELECT generate_series(1, 3000)");
    let second = respond(&mut client, &first, yes());
    assert_mentions(&second, &["4234"]);
    database.sql("BEGIN; LOCK item NOWAIT; INSERT INTO item VALUES (1); COMMIT");
    assert_like!(answer(&mut client, &second, yes()), {"committed": true, "rows_affected": 4235});
}

fn call_statelessly(client: &mut Client, sql: &str, earlier: Option<(&Value, Value)>) -> Value {
    let meta = stateless(json!({"elicitation": {"form": {}}}));
    let mut params = json!({"name": "pg_execute", "arguments": {"sql": sql}, "_meta": meta});
    if let Some((asked, response)) = earlier {
        params["inputResponses"] = json!({input_request(asked).0: response["result"]});
        if let Some(state) = asked["result"].get("requestState") {
            params["requestState"] = state.clone();
        }
    }
    client.request("tools/call", params)
}

/// The key and the question.
#[track_caller]
fn input_request(reply: &Value) -> (&String, &Value) {
    assert_like!(reply, {"result": {"resultType": "input_required"}});
    reply["result"]["inputRequests"].as_object().unwrap().iter().next().unwrap()
}

#[test]
fn the_stateless_revision_asks_by_ending_the_call() {
    let database = stocked();
    let client = &mut database.launch().start();
    let delete = "DELETE FROM item WHERE id > 0";
    let asked = call_statelessly(client, delete, None);
    assert_mentions(input_request(&asked).1, &[delete, "1234"]);
    let other = call_statelessly(client, "DROP TABLE item", Some((&asked, yes())));
    assert_mentions(input_request(&other).1, &["DROP TABLE item"]);
    assert_like!(content(&call_statelessly(client, delete, Some((&asked, no())))), {"kind": "declined"});

    let asked = call_statelessly(client, delete, None);
    database.sql("INSERT INTO item SELECT generate_series(1, 3000)");
    let asked_again = call_statelessly(client, delete, Some((&asked, yes())));
    assert_mentions(input_request(&asked_again).1, &["4234"]);
    assert_like!(content(&call_statelessly(client, delete, Some((&asked_again, yes())))), {"rows_affected": 4234});
}

#[test]
fn a_stateless_client_that_cannot_be_asked_gets_a_token_even_with_no_name() {
    let database = stocked();
    let mut client = database.launch().start();
    let meta = stateless(json!({}));
    let mut params = json!({"name": "pg_execute", "arguments": {"sql": "DELETE FROM item"}, "_meta": meta});
    let stopped = content(&client.request("tools/call", params.clone()));
    assert_like!(stopped, {"kind": "needs_confirmation"});
    params["arguments"]["confirm"] = stopped["confirm"].clone();
    assert_like!(content(&client.request("tools/call", params)), {"rows_affected": 1234});
}

#[test]
fn clients_that_cannot_be_asked_get_a_token() {
    let database = stocked();
    for (revision, capabilities) in [
        ("2025-11-25", json!({})),
        ("2025-11-25", json!({"elicitation": {"url": {}}})),
        ("2025-03-26", json!({"elicitation": {}})),
    ] {
        let mut client = database.launch().start().initialize(revision, capabilities);
        assert_like!(client.execute("UPDATE item SET id = id"), {"kind": "needs_confirmation", "confirm": "~"});
    }
}

#[test]
fn a_commit_uses_up_its_token() {
    let database = stocked();
    let mut client = database.launch().start().initialize("2025-11-25", json!({}));
    let update = "UPDATE item SET id = id + 1";
    let confirmed = json!({"sql": update, "confirm": client.execute(update)["confirm"]});
    assert_like!(client.call("pg_execute", confirmed.clone()), {"committed": true});
    assert_like!(client.call("pg_execute", confirmed), {"kind": "needs_confirmation"});
    assert_eq!(database.sql("SELECT min(id) FROM item"), "2");
}

#[test]
fn scripts_and_servers_that_do_not_confirm_go_ahead() {
    let database = stocked();
    let update = "UPDATE item SET id = id";
    for capabilities in [json!({}), json!({"elicitation": {}})] {
        let mut client =
            database.launch().with("PG_CONFIRM_DESTRUCTIVE=no").start().initialize("2025-11-25", capabilities);
        assert_like!(client.execute(update), {"rows_affected": 1234});
    }
    let mut script = database.launch().start();
    assert_like!(script.execute(update), {"rows_affected": 1234});
    script.request("initialize", json!({}));
    assert_like!(script.execute(update), {"rows_affected": 1234});
    let called =
        database.launch().args(&["call", "pg_execute", &json!({"sql": "DROP TABLE item"}).to_string()]).feed("");
    assert_eq!((called.status, database.sql("SELECT to_regclass('item')")), (0, String::new()), "{}", called.stdout);
}
