//! Framing, revisions and methods.

use crate::pattern::assert_like;
use crate::support::client::{Launch, content};
use crate::support::cluster::database;
use mcp_postgresql::db::Session;
use mcp_postgresql::mcp::{Exchange, Handler, McpServer, Request};
use serde_json::{Value, json};
use std::io::Seek;

pub fn stateless(capabilities: Value) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities})
}

fn replies(lines: &[&str]) -> Value {
    let finished = Launch::unconnected().feed(lines.join("\n").replace("{+", r#"{"jsonrpc":"2.0","#));
    assert_eq!(finished.status, 0);
    finished.replies().into()
}

#[test]
fn a_request_file_is_answered_in_order_whatever_its_lines() {
    let replies = replies(&[
        "\u{feff}{+\"id\":0,\"method\":\"initialize\",\"params\":{}}\r",
        " \r",
        r#"{+"method":"notifications/initialized"}"#,
        r#"{+"method":"no/such/notification"}"#,
        r#"{+"id":"stray","result":{}}"#,
        "not json",
        "42",
        r#"[{+"id":1,"method":"ping"}]"#,
        r#"{+"id":null,"method":"ping"}"#,
        r#"{+"id":1.5,"method":"ping"}"#,
        r#"{"id":2,"method":"ping"}"#,
        r#"{+"id":3,"method":"no/such"}"#,
        r#"{+"id":4,"method":"tools/call","params":{"name":"pg_nothing"}}"#,
        r#"{+"id":5,"method":"tools/call","params":[]}"#,
        r#"{+"id":6,"method":"tools/call","params":{"name":"pg_health"}}"#,
        r#"{+"id":123456789012345678901234567890,"method":"ping"}"#,
        r#"{+"id":"last","method":"ping"}"#,
    ]);
    let error = |id: Value, code: i32| json!({"id": id, "error": {"code": code}});
    let big: Value = "123456789012345678901234567890".parse().unwrap();
    assert_like!(replies, [
        {"id": 0, "result": {"protocolVersion": "2024-11-05", "serverInfo": {"name": "MCP-Postgresql"}, "instructions": "~pg_schema"}},
        error(Value::Null, -32700), error(Value::Null, -32600), error(Value::Null, -32600), error(Value::Null, -32600), error(Value::Null, -32600),
        error(json!(2), -32600), error(json!(3), -32601), error(json!(4), -32602), error(json!(5), -32602),
        {"id": 6, "result": {"isError": true}}, {"id": big, "result": {}}, {"id": "last", "result": {}},
    ]);
}

#[test]
fn each_revision_gets_only_what_it_has() {
    for (asked, given) in [
        ("2024-11-05", ""),
        ("2025-03-26", ""),
        ("2025-06-18", ""),
        ("2025-11-25", ""),
        ("2026-07-28", "2025-11-25"),
        ("1999", "2025-11-25"),
    ] {
        let given = if given.is_empty() { asked } else { given };
        let initialize = format!(r#"{{+"id":1,"method":"initialize","params":{{"protocolVersion":"{asked}"}}}}"#);
        let batch =
            r#"[{+"id":3,"method":"ping"},{+"method":"notifications/initialized"},7,{+"id":4,"method":"ping"}]"#;
        let replies = replies(&[&initialize, r#"{+"id":2,"method":"tools/list"}"#, "{", batch, "[]"]);
        assert_eq!(replies[0]["result"]["protocolVersion"], given);
        assert_eq!(replies[1]["result"]["tools"][0].get("annotations").is_some(), given != "2024-11-05");
        assert_eq!(replies[2].get("id").is_none(), given == "2025-11-25");
        match given {
            "2025-03-26" => assert_like!(replies[3], [{"id": 3}, {"error": {"code": -32600}}, {"id": 4}]),
            _ => assert_like!(replies[3], {"error": {"code": -32600}}),
        }
        assert_like!(replies[4], {"error": {"code": -32600}});
    }
}

#[test]
fn the_era_is_chosen_for_each_request() {
    let mut client = database().launch().start();
    let meta = stateless(json!({}));
    let cached = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": {"io.modelcontextprotocol/serverInfo": {}}});
    assert_like!(client.request("server/discover", json!({"_meta": meta})), {"result": {"supportedVersions": ["2026-07-28"]}});
    assert_like!(client.request("initialize", json!({})), {"result": {"protocolVersion": "2024-11-05", "resultType": "!"}});
    for method in ["server/discover", "tools/list", "resources/list", "resources/templates/list"] {
        assert_like!(client.request(method, json!({"_meta": meta})), {"result": cached});
    }
    assert_like!(client.request("tools/list", json!({"_meta": {"progressToken": 1}})), {"result": {"ttlMs": "!"}});
    let reply =
        client.request("tools/call", json!({"name": "pg_query", "arguments": {"sql": "SELECT 1/0"}, "_meta": meta}));
    assert_like!(reply, {"result": {"resultType": "complete", "isError": true}});

    let version = |version| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": version}});
    assert_like!(client.request("tools/list", version("2026-07-28")), {"error": {"code": -32602}});
    assert_like!(client.request("tools/list", version("2025-11-25")), {"error": {"code": -32022, "data": {"supported": ["2026-07-28"], "requested": "2025-11-25"}}});

    let id = client.begin("subscriptions/listen", json!({"notifications": {}, "_meta": meta}));
    assert_like!(client.receive(), {"method": "notifications/subscriptions/acknowledged"});
    assert_eq!(client.value("SELECT 1"), 1);
    client.close_input();
    assert_like!(client.receive(), {"id": id, "result": {"_meta": {"io.modelcontextprotocol/subscriptionId": id}}});
}

#[test]
fn the_tool_list_is_small_and_plain() {
    fn assert_plain(schema: &Value) {
        assert!(schema["type"].is_string() && (schema["type"] != "array" || schema["items"].is_object()), "{schema}");
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|members| members.values())
            .chain(schema.get("items"))
            .for_each(assert_plain);
    }
    let list = |settings| {
        Launch::unconnected().with(settings).start().request("tools/list", json!({"_meta": stateless(json!({}))}))
    };
    let all = list("PG_EXPORT_DIR=/tmp");
    assert!(all.to_string().len() < 16_000, "{} bytes", all.to_string().len());
    let tools = all["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 20);
    tools.iter().for_each(|tool| assert_plain(&tool["inputSchema"]));

    let read_only = list("PG_READ_ONLY=true");
    let tools = read_only["result"]["tools"].as_array().unwrap();
    assert!(tools.len() == 14 && tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    let reply =
        Launch::unconnected().with("--pg.read-only").start().request("tools/call", json!({"name": "pg_execute"}));
    assert_like!(reply, {"error": {"code": -32602, "message": "~read-only"}});
}

#[test]
fn tables_are_resources() {
    let database = database();
    database.sql("CREATE TABLE \"a/b 界\" (id int)");
    let mut client = database.launch().start();
    let uri = format!("pg://{}/public/a%2Fb%20%E7%95%8C", database.name);
    assert_like!(client.request("resources/list", json!({})), {"result": {"resources": [{"uri": uri}], "nextCursor": "!"}});
    let text = client.call("pg_describe_table", json!({"table": "a/b 界"})).to_string();
    assert_like!(client.request("resources/read", json!({"uri": uri})), {"result": {"contents": [{"uri": uri, "text": text}]}});
    for missing in [format!("{uri}x"), "pg://absent/public/t".into(), "file:///t".into()] {
        assert_like!(client.request("resources/read", json!({"uri": missing})), {"error": {"code": -32002}});
        assert_like!(client.request("resources/read", json!({"uri": missing, "_meta": stateless(json!({}))})), {"error": {"code": -32602}});
    }
    assert_like!(client.request("resources/list", json!({"cursor": "junk"})), {"error": {"code": -32602}});
}

#[test]
fn no_line_stops_the_loop() {
    let call = |tool: &str, arguments: Value| json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let seeds = [
        call(
            "pg_query",
            json!({"sql": "SELECT ?::text, 'é'", "params": [{"type": "int", "value": 1}], "limit": 2, "offset": 0}),
        ),
        call(
            "pg_execute_transaction",
            json!({"statements": ["SELECT 1", {"sql": "SELECT 2", "expect_rows": 1}], "dry_run": true}),
        ),
        call("pg_join_path", json!({"tables": ["a.b", "c"]})),
        call("pg_schema", json!({"search": "Ünï code"})),
        json!({"jsonrpc": "2.0", "id": "x", "method": "resources/read", "params": {"uri": "pg://a/b/%41", "_meta": stateless(json!({}))}}),
        json!([{"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}}]),
    ];
    let splices: [&[u8]; 12] = [
        b"null",
        b"[]",
        b"{}",
        b"\"\"",
        b"-1",
        b"1e999",
        b"99999999999999999999",
        b"\\u0000",
        b"\\ud800",
        b"\xff",
        b"\"",
        b"true",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut input = Vec::new();
    for _ in 0..3000 {
        let mut seed = rng.choice(&seeds).unwrap().clone();
        let pointer = [
            "/id",
            "/params",
            "/params/name",
            "/params/arguments",
            "/params/_meta",
            "/params/arguments/params/0",
            "/params/arguments/limit",
            "/params/arguments/offset",
            "/params/arguments/statements/1",
            "/params/arguments/tables/0",
        ];
        if let (Some(place), Ok(value)) =
            (seed.pointer_mut(rng.choice(pointer).unwrap()), serde_json::from_slice(rng.choice(splices).unwrap()))
        {
            *place = value;
        }
        let mut line = seed.to_string().into_bytes();
        if rng.bool() {
            let at = rng.usize(..line.len());
            line.splice(at..=at, rng.choice(splices).unwrap().iter().copied());
        }
        input.extend(line.into_iter().chain([b'\n']));
    }
    input.extend(
        "[".repeat(100_000)
            .bytes()
            .chain([b'\n'])
            .chain(call("pg_query", json!({"sql": "SELECT 7"})).to_string().bytes()),
    );
    let finished = database().launch().feed(input);
    assert!(finished.status == 0 && !finished.stderr.contains("Internal error"), "{}", finished.stderr);
    assert!(finished.replies().len() > 2700);
    assert_like!(content(finished.replies().last().unwrap()), {"rows": [[7]]});
}

/// No real handler is known to panic, so this one stands in.
#[test]
fn a_panic_in_a_handler_costs_one_call() {
    struct Fragile;
    impl Handler for Fragile {
        fn answer_at_once(&self, request: &Request) -> Value {
            request.result(json!({}))
        }

        fn handle(&self, request: &Request, exchange: &Exchange, _: Option<Session>) -> Option<Session> {
            assert_ne!(request.method, "break");
            exchange.reply(request.result(json!({})));
            None
        }
    }
    let replies = serve_in_process(Fragile, &[("break", json!({})), ("next", json!({}))]);
    assert_like!(replies, [{"id": 1, "error": {"code": -32603}}, {"id": 2, "result": {}}]);
}

#[test]
fn a_client_is_known_by_its_client_info_and_a_script_has_none() {
    struct EchoName;
    impl Handler for EchoName {
        fn answer_at_once(&self, request: &Request) -> Value {
            request.result(json!({}))
        }

        fn handle(&self, request: &Request, exchange: &Exchange, _: Option<Session>) -> Option<Session> {
            exchange.reply(request.result(json!({"name": request.peer.client_name.as_deref()})));
            None
        }
    }
    let anonymous = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let mut named = anonymous.clone();
    named["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "agent"});
    let (requests, expected): (Vec<_>, Vec<_>) = [
        (("ping", json!({})), Value::Null),
        (("ping", named.clone()), json!("agent")),
        (("ping", anonymous.clone()), json!("unnamed")),
        (("initialize", json!({"capabilities": {"elicitation": {"url": {}}}})), json!("unnamed")),
        (("initialize", json!({})), Value::Null),
        (("initialize", json!({"clientInfo": {}})), json!("")),
        (("initialize", json!({"clientInfo": {"name": "é".repeat(101)}})), json!("é".repeat(100))),
        (("initialize", json!({"clientInfo": {"name": "editor"}})), json!("editor")),
        (("ping", named), json!("agent")),
        (("ping", json!({})), json!("editor")),
        (("ping", anonymous), json!("editor")),
    ]
    .into_iter()
    .unzip();
    let replies = serve_in_process(EchoName, &requests);
    let names: Vec<Value> = replies.as_array().unwrap().iter().map(|reply| reply["result"]["name"].clone()).collect();
    assert_eq!(names, expected);
}

/// Sends each method and its params to `handler`, with ids from 1, and returns the replies.
fn serve_in_process(handler: impl Handler, requests: &[(&str, Value)]) -> Value {
    let mut input = String::new();
    for (id, (method, params)) in (1..).zip(requests) {
        input += &format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }
    let mut output = tempfile::tempfile().unwrap();
    assert_eq!(McpServer::new(handler, output.try_clone().unwrap()).run(std::io::Cursor::new(input)), 0);
    output.rewind().unwrap();
    serde_json::Deserializer::from_reader(output).into_iter::<Value>().map(Result::unwrap).collect()
}
