//! The size limit, and memory while far more than a result goes by.

use crate::pattern::assert_like;
use crate::support::client::{Client, content};
use crate::support::cluster::{VERSION, database};
use serde_json::{Value, json};

#[track_caller]
fn within(client: &mut Client, limit: usize, tool: &str, arguments: Value) -> Value {
    let reply = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
    let length = reply["result"]["content"][0]["text"].as_str().unwrap().chars().count();
    assert!(length <= limit, "{tool} gave {length} characters for a limit of {limit}");
    content(&reply)
}

fn select_list(count: usize, expression: &str) -> String {
    format!("SELECT {}", (0..count).map(|at| format!("{expression} AS c{at}")).collect::<Vec<_>>().join(","))
}

#[test]
fn paging_by_size_loses_no_row() {
    let mut client = database().launch().start();
    let (mut offset, mut seen) = (Some(0), Vec::new());
    while let Some(from) = offset {
        let sql = "SELECT g, repeat('界\"', 2000) FROM generate_series(1, 30) g";
        let page = within(&mut client, 40_000, "pg_query", json!({"sql": sql, "offset": from}));
        assert_eq!(page["rows"][0][1].as_str().unwrap().chars().count(), 4000);
        seen.extend(page["rows"].as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap()));
        offset = page["next_offset"].as_u64();
    }
    assert_eq!(seen, (1..=30).collect::<Vec<_>>());
}

#[test]
fn one_wide_row_still_fits() {
    let mut client = database().launch().start();
    let mut query = |sql: String| within(&mut client, 40_000, "pg_query", json!({"sql": sql}));
    let cut_further = query(select_list(20, "repeat('x', 9000)"));
    assert_like!(cut_further, {"row_count": 1, "truncated": true, "next_offset": "!", "columns_omitted": "!"});
    assert!(
        cut_further["rows"][0]
            .as_array()
            .unwrap()
            .iter()
            .all(|cell| cell.as_str().unwrap().ends_with("x…[truncated, 9000 chars]"))
    );

    assert_like!(query(select_list(1664, "1")), {"truncated": false, "columns": ["...", "c1663"]});
    let narrowed = query(select_list(1664, "repeat('x', 9000)"));
    assert_eq!(
        narrowed["columns"].as_array().unwrap().len() as u64 + narrowed["columns_omitted"].as_u64().unwrap(),
        1664
    );
    // Among many short cells, a long one keeps all that the cell limit allows.
    assert_eq!(query(select_list(400, "'x'::text") + ", repeat('y', 8000)")["rows"][0][400], "y".repeat(8000));
}

#[test]
fn every_tool_keeps_to_any_limit() {
    let database = database();
    let columns: Vec<String> = (0..300).map(|at| format!("column_{at} text DEFAULT 'some default'")).collect();
    database.sql(&format!(
        "CREATE TABLE wide ({}); COMMENT ON TABLE wide IS '{}'",
        columns.join(","),
        "long ".repeat(20_000)
    ));
    database.sql("CREATE FUNCTION shout() RETURNS int LANGUAGE plpgsql AS $$ BEGIN FOR i IN 1..50 LOOP RAISE NOTICE '%', repeat('n', 900); END LOOP; RETURN 1; END $$");
    let union = vec!["SELECT column_1 FROM wide WHERE column_2 = 'x'"; 200].join(" UNION ALL ");
    let returning = "INSERT INTO wide SELECT repeat('v', 500) FROM generate_series(1, 3) RETURNING *";
    for limit in [500, 2000, 40_000] {
        let mut client = database.launch().env("PG_MAX_RESULT_CHARS", limit).start();
        let mut call = |tool, arguments| within(&mut client, limit, tool, arguments);
        assert_like!(call("pg_query", json!({"sql": "SELECT shout(), repeat('x', 500) FROM generate_series(1, 200)"})), {"truncated": true, "notices": ["..."], "hint": "~"});
        assert_like!(call("pg_query", json!({"sql": "SELECT repeat('x', 99999)::int"})), {"sqlstate": "22P02", "error": "~…[truncated"});
        assert_like!(call("pg_execute", json!({"sql": returning})), {"committed": true, "rows_affected": 3});
        assert_like!(call("pg_execute", json!({"sql": returning, "dry_run": true})), {"committed": false, "rows_affected": 3});
        assert_like!(call("pg_execute_transaction", json!({"statements": vec![returning; 50]})), {"committed": true});
        assert_like!(call("pg_describe_table", json!({"table": "wide"})), {"table": "wide", "truncated": true});
        assert_like!(call("pg_explain", json!({"sql": union})), {"truncated": true});
        for (tool, arguments) in [
            ("pg_list_tables", json!({})),
            ("pg_schema", json!({})),
            ("pg_schema", json!({"search": "column"})),
            ("pg_diagnose", json!({})),
        ] {
            assert_like!(call(tool, arguments), {"error": "!"});
        }
    }
    let mut client = database.launch().env("PG_MAX_RESULT_CHARS", 10_000).start();
    let offset = client.call("pg_describe_table", json!({"table": "wide"}))["next_offset"].clone();
    assert_eq!(
        client.call("pg_describe_table", json!({"table": "wide", "offset": offset}))["columns"][0]["name"],
        format!("column_{offset}")
    );
}

#[test]
fn thousands_of_tables_come_with_a_total_and_a_way_on() {
    let database = database();
    let mut script: String =
        (0..2000).map(|at| format!("CREATE TABLE a_table_with_a_long_name_{at} (id int);")).collect();
    let partitioned = *VERSION >= 100000;
    if partitioned {
        script += "CREATE TABLE parted (n int) PARTITION BY LIST (n);";
        script
            .extend((0..1000).map(|at| format!("CREATE TABLE parted_{at} PARTITION OF parted FOR VALUES IN ({at});")));
    }
    database.sql(&script);
    let total = 2000 + u64::from(partitioned);
    let mut client = database.launch().start();
    let (mut offset, mut listed) = (Some(0), 0);
    while let Some(from) = offset {
        let page = within(&mut client, 40_000, "pg_list_tables", json!({"offset": from}));
        assert_eq!(page["total"], total);
        (offset, listed) = (page["next_offset"].as_u64(), listed + page["row_count"].as_u64().unwrap());
    }
    assert_eq!(listed, total);
    assert_like!(within(&mut client, 40_000, "pg_schema", json!({})), {"total": total, "truncated": true, "hint": "~search"});

    let (mut params, mut uris) = (Some(json!({})), std::collections::HashSet::new());
    while let Some(page) = params.map(|params| client.request("resources/list", params)["result"].clone()) {
        uris.extend(page["resources"].as_array().unwrap().iter().map(|resource| resource["uri"].to_string()));
        params = page.get("nextCursor").map(|cursor| json!({"cursor": cursor}));
    }
    assert_eq!(uris.len() as u64, total);
}

/// The benchmark measures the release build; this only catches something being held whole.
#[cfg(target_os = "linux")]
#[test]
fn big_values_and_long_inputs_are_never_held() {
    let database = database();
    database.sql("CREATE TABLE many (n int)");
    let mut client = database.launch().start();
    assert_eq!(client.value("SELECT 1"), 1);
    let baseline = client.process_status("VmHWM");
    assert_like!(client.query("SELECT repeat('x', 50000000)"), {"rows": [["~…[truncated, 50000000 chars]"]]});
    assert_like!(client.execute("INSERT INTO many SELECT generate_series(1, 300000) RETURNING n, repeat('x', 200)"), {"rows_affected": 300000});
    client.send_bytes("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n".repeat(100_000).as_bytes());
    (0..100_000).for_each(|_| drop(client.receive()));
    assert!(client.process_status("VmHWM") < baseline + 6000);

    client.send_bytes(&[vec![b' '; 100 << 20], vec![b'\n']].concat());
    assert_like!(client.receive(), {"error": {"code": -32600, "message": "~16 MiB"}});
    assert_eq!(client.value("SELECT 1"), 1);
    assert!(client.process_status("VmHWM") < baseline + 40_000);
}

#[test]
fn a_script_of_too_many_statements_is_refused_in_a_few_times_its_size() {
    let database = database();
    let mut client = database.launch().start();
    assert_eq!(client.value("SELECT 1"), 1);
    let (baseline, sql) = (client.process_status("VmHWM"), "SELECT 1;".repeat(1_700_000));
    assert_like!(client.call("pg_migrate", json!({"sql": sql})), {"error": "~at most 10000 statements"});
    assert!((client.process_status("VmHWM") - baseline) * 1024 < 5 * sql.len() as u64);
}

/// The size limit is kept by adding these up, so they must be exact.
#[test]
fn a_row_knows_its_length_as_json() {
    use mcp_postgresql::rows::{Cell, Field, row_chars};
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..2000 {
        let text: String =
            (0..rng.usize(..9)).map(|_| if rng.bool() { rng.char('\0'..'\u{90}') } else { rng.char(..) }).collect();
        let integer = Field::Integer(rng.i64(..) >> rng.u32(..64));
        let fields = [
            Field::Null,
            Field::Bool(rng.bool()),
            integer,
            Field::Float("-1.5e-07"),
            Field::Text(&text),
            Field::Prefix(&text, 99),
        ];
        let row: Vec<Cell> =
            (0..rng.usize(..4)).map(|_| Cell::new(rng.choice(fields).unwrap(), rng.usize(..9))).collect();
        assert_eq!(
            row_chars(&row),
            row.iter().map(Cell::to_json).collect::<Value>().to_string().chars().count() + 1,
            "{row:?}"
        );
    }
}
