//! PG_TOOLS.

use crate::pattern::assert_like;
use crate::support::client::Launch;
use crate::support::cluster::database;
use serde_json::json;

#[test]
fn only_the_chosen_tools_exist_and_nothing_names_another() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY, note text); INSERT INTO item VALUES (1, 'Use pg_schema.')");
    let mut client = database.launch().env("PG_TOOLS", " pg_query, PG_Find,").start();
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let instructions = client.request("initialize", hello)["result"]["instructions"].to_string();
    assert!(!instructions.contains("pg_") && instructions.contains("read-only"), "{instructions}");
    assert_like!(client.request("tools/list", json!({}))["result"], {"tools": [{"name": "pg_query"}, {"name": "pg_find"}]});
    assert_like!(client.request("tools/call", json!({"name": "pg_schema"})), {"error": {"message": "~PG_TOOLS"}});
    assert_like!(client.request("resources/list", json!({}))["result"], {"resources": []});
    let uri = format!("pg://{}/public/item", database.name);
    assert!(!client.request("resources/read", json!({"uri": uri})).to_string().contains("note"));

    for sql in ["TABLE nothing", "SELECT nextval('s')", "DELETE FROM item", "SELECT 1; SELECT 2", "COPY item TO STDOUT"]
    {
        let error = client.query(sql);
        assert!(error["error"].is_string() && !error.to_string().contains("pg_"), "{sql}: {error}");
    }
    assert_like!(client.query("SELECT 1 INTO t"), {"error": "SELECT INTO creates a table. Drop the INTO."});
    assert_like!(client.query("TABLE item FOR UPDATE"), {"error": "A read cannot lock rows. Drop the FOR clause."});
    assert_eq!(client.value("SELECT note FROM item"), "Use pg_schema.");
}

#[test]
fn each_server_has_its_own_tools_also_as_the_other_side() {
    let database = database();
    let url = format!("postgres://postgres@127.0.0.1:{}/{}", database.cluster.port, database.name);
    let mut client = database
        .launch()
        .env("PG_HOST", "127.0.0.1")
        .env("PG_URL__PROD", url)
        .env("PG_TOOLS__PROD", "pg_schema")
        .start();
    for (tool, arguments) in [
        ("pg_query", json!({"server": "prod", "sql": "SELECT 1"})),
        ("pg_compare", json!({"other_server": "prod"})),
        (
            "pg_import",
            json!({"server": "default", "table": "t", "create": true, "from_server": "prod", "from_sql": "SELECT 1"}),
        ),
    ] {
        assert_like!(client.call(tool, arguments), {"kind": "refused", "error": "~PG_TOOLS"});
    }
    assert_like!(client.call("pg_schema", json!({"server": "prod"})), {"error": "!"});
    assert_eq!(client.value("SELECT 1"), 1);
}

#[test]
fn an_unknown_tool_stops_start_up() {
    for names in ["pg_query,pg_shema", ","] {
        let finished = Launch::unconnected().env("PG_TOOLS", names).feed("");
        assert!(finished.status == 2 && finished.stderr.contains("PG_TOOLS"), "{}", finished.stderr);
    }
}
