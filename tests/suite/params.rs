//! A parameter means what its literal would, and large statements stay cheap.

use crate::support::cluster::{Cluster, SHARED, database};
use serde_json::{Value, json};

const EXPRESSIONS: &str = "\
    ? + ?; ? / ?; ? > ?; ? = ?; ? || ?; ? % ?; 7 / ?; i * ?; b - ?; n / ?; r * ?; i = ?; b >= ?; r = ?; n < ?; s = ?; \
    i IN (?, ?); r IN (?, ?); i = ANY(?); ? = ANY(?); i BETWEEN ? AND ?; substring(s from ? for ?); substring(s from ?); \
    j ->> ?; j -> ?; j - ?; d + ?; d - ?; round(?, ?); abs(?); power(?, ?); trunc(?); left(s, ?); length(?); \
    coalesce(?, ?); greatest(?, i); nullif(?, ?); CASE WHEN f THEN ? ELSE ? END; ?::int; ?::text = s; ?::bool; \
    a || ?; a @> ?; a[?]; cardinality(?); f AND ?; f = ?; ? IS NULL; concat(?, ?); to_json(?); which(?); to_hex(?)";

const VALUES: &str = r#"[0, 1, 2, 10, 9, -3, 2.0, 1.5, 0.1, 1e2, 40000, 3000000000, 12345678901234567890,
    true, false, null, "2", "10", "b", [1, 2], [1.5], [3000000000], ["b"], [true]]"#;

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{text}'"),
        Value::Array(items) => format!("(ARRAY[{}])", items.iter().map(literal).collect::<Vec<_>>().join(",")),
        other => format!("({other})"),
    }
}

#[test]
fn parameters_give_what_psql_gives_for_their_literals() {
    let database = database();
    database.sql(
        r#"CREATE TABLE t AS SELECT 2 i, 10::int8 b, 1.5 n, 0.1::real r, 'ab2cdef'::text s, true f, ARRAY[1, 2] a,
             '["x", "b", 2]'::jsonb j, date '2025-01-31' d;
           CREATE FUNCTION which(int) RETURNS text LANGUAGE sql AS $$SELECT 'int'::text$$;
           CREATE FUNCTION which(numeric) RETURNS text LANGUAGE sql AS $$SELECT 'numeric'::text$$;
           CREATE FUNCTION which(bool) RETURNS text LANGUAGE sql AS $$SELECT 'bool'::text$$;
           CREATE FUNCTION which(text) RETURNS text LANGUAGE sql AS $$SELECT 'text'::text$$"#,
    );
    let values: Vec<Value> = serde_json::from_str(VALUES).unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let (mut cases, mut script) = (Vec::new(), String::from("\\set ON_ERROR_STOP off\n"));
    for expression in EXPRESSIONS.split("; ") {
        for _ in 0..25 {
            let params: Vec<&Value> = expression.matches('?').map(|_| random.choice(&values).unwrap()).collect();
            let sql = format!("SELECT concat('=', {expression}) FROM t");
            let mut written = sql.clone();
            for value in &params {
                written = written.replacen('?', &literal(value), 1);
            }
            script += &format!("SELECT {}, * FROM ({written}) q;\n", cases.len());
            cases.push(json!({"sql": sql, "params": params}));
        }
    }
    let printed = database.sql(&script);
    let mut client = database.launch().start();
    let mut failures = Vec::new();
    // psql prints nothing for the literals that the server rejects.
    for (number, expected) in printed.lines().filter_map(|line| line.split_once('|')) {
        let case = &cases[number.parse::<usize>().unwrap()];
        let result = client.call("pg_query", case.clone());
        if result["rows"][0][0] != expected {
            failures.push(format!("{case}: {expected}, but {result}"));
        }
    }
    assert!(printed.lines().count() > 500);
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn types_cost_few_attempts() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    database.sql("CREATE TABLE t (id int, code text, extra jsonb, label text)");
    let mut client = database.launch().start();
    let sql = "SELECT 1 FROM t WHERE (? IS NULL OR id = ?) AND (? IS NULL OR code = ?) AND (? IS NULL OR label = ?)";
    let result = client.call("pg_query", json!({"sql": sql, "params": [null, null, 5, 5, "a", "a"]}));
    assert_eq!(result["row_count"], 0, "{result}");
    assert_eq!(cluster.log().matches("ERROR:").count(), 0);

    let sql = format!("INSERT INTO t VALUES {}", ["(?, ?, ?, lower(?))"; 900].join(","));
    let params: Vec<Value> = (0..900).flat_map(|n| [json!(n.to_string()), json!(n), json!(n), json!(n)]).collect();
    let result = client.call("pg_execute", json!({"sql": sql, "params": params}));
    assert_eq!(result["rows_affected"], 900, "{result}");
    assert!(cluster.log().matches("ERROR:").count() <= 4);
    assert_eq!(database.sql("SELECT count(*) FROM t WHERE code = label AND extra::text = id::text"), "900");
}

#[test]
fn a_byte_that_is_not_utf8_is_replaced_in_lookups() {
    let database = SHARED.database("ENCODING 'SQL_ASCII'");
    database.sql(r"CREATE TABLE t (id int PRIMARY KEY); COMMENT ON TABLE t IS E'caf\xe9 é界😀\xe9\xe9'");
    let mut client = database.launch().start();
    let described = client.call("pg_describe_table", json!({"table": "t"})).to_string();
    assert!(described.contains("caf\u{fffd} é界😀\u{fffd}\u{fffd}"), "{described}");
    for tool in ["pg_list_tables", "pg_schema"] {
        assert_eq!(client.call(tool, json!({}))["error"], Value::Null);
    }
    assert_eq!(client.execute("INSERT INTO t VALUES (1)")["rows_affected"], 1);
}

#[test]
fn the_guard_reads_to_the_end_of_long_lists() {
    let mut client = database().launch().start();
    let list = "abs(1), 2, ".repeat(20_000);
    for (item, reason) in
        [("pg_sleep(0)", "sleeps"), ("set_config('a.b', '', true), set_config('a.b', '', false)", "outlives")]
    {
        let result = client.execute(&format!("SELECT ARRAY[{list} {item}, {list} 1]"));
        assert!(result["error"].as_str().unwrap().contains(reason), "{result}");
    }
    let sql = format!("SELECT set_config('a.b', ARRAY[{list} 1]::text, false)");
    assert_eq!(client.call("pg_execute_transaction", json!({"statements": [sql]}))["kind"], "refused");
}

#[test]
fn a_huge_statement_takes_under_ten_times_its_size() {
    // A debug build is too slow for the 15 MB that a line may hold.
    const BYTES: usize = 4_000_000;
    let database = database();
    database.sql("CREATE TABLE t (id serial PRIMARY KEY, body text)");
    let text = "x".repeat(BYTES);
    // The server would need gigabytes for this many values, so a syntax error stops it at the start.
    let list = format!("SELECT FROM FROM (VALUES {}(1))", format!("(1,'{}',now()),", &text[..12]).repeat(BYTES / 25));
    let calls = [
        ("pg_query", json!({"sql": format!("SELECT length('{text}')")}), Value::Null),
        ("pg_query", json!({"sql": list}), json!("42601")),
        ("pg_execute", json!({"sql": format!("INSERT INTO t (body) VALUES ('{text}')")}), Value::Null),
        ("pg_execute", json!({"sql": "UPDATE t SET body = ? WHERE id = 1", "params": [text]}), Value::Null),
    ];
    for (tool, arguments, sqlstate) in calls {
        // Each gets a new process, since the allocator keeps the large blocks that an earlier call has freed.
        let mut client = database.launch().start();
        client.execute("INSERT INTO t (body) VALUES (NULL)");
        let idle = client.process_status("VmHWM");
        let result = client.call(tool, arguments);
        assert_eq!((&result["sqlstate"], result.get("error").is_none()), (&sqlstate, sqlstate.is_null()), "{result}");
        client.finish_earlier_calls();
        let peak = client.process_status("VmHWM") - idle;
        println!("{tool}: {peak} kB at the peak");
        assert!(peak * 1024 < BYTES as u64 * 10);
    }
}

#[test]
fn a_long_array_or_too_long_a_script_takes_a_few_times_its_size() {
    let database = database();
    let mut client = database.launch().start();
    client.call("pg_query", json!({"sql": "SELECT ?", "params": [1]}));
    let idle = client.process_status("VmHWM");
    // Each request is about 1 MB.
    let mut numbers = vec![1u64; 500_000];
    numbers.push(1 << 40);
    let result = client.call("pg_execute", json!({"sql": "SELECT sum(n) FROM unnest(?) n", "params": [numbers]}));
    assert_eq!(result["rows"][0][0].to_string().trim_matches('"'), "1099512127776", "{result}");
    let script = format!("DROP TABLE {}a;\nCOMMIT;\n", "a,".repeat(40)).repeat(10_001);
    let refusal = client.call("pg_migrate", json!({"sql": script}));
    assert!(refusal["error"].to_string().contains("line 20001 is past"), "{refusal}");
    assert!(client.process_status("VmHWM") < idle + 25_000);
}
