//! What the peers have no counterpart for.

use crate::support::client::Client;
use crate::support::cluster::{Cluster, Database};
use crate::support::run;
use crate::{interleaved, megabytes, milliseconds};
use serde_json::{Value, json};

pub fn succeed(client: &mut Client, tool: &str, arguments: &Value) -> Value {
    let result = client.call(tool, arguments.clone());
    assert!(result.get("error").is_none(), "{tool}: {result}");
    result
}

pub fn memory(database: &Database) {
    database.sql("CREATE TABLE sink (LIKE million)");
    let sql = |sql: &str| json!({"sql": sql});
    let revenue = sql("SELECT customer_id, sum(amount) FROM payment GROUP BY 1 ORDER BY 2 DESC");
    let ordinary = vec![
        ("pg_schema", json!({})),
        ("pg_list_tables", json!({})),
        ("pg_describe_table", json!({"table": "film"})),
        ("pg_join_path", json!({"tables": ["payment", "category"]})),
        ("pg_query", sql("TABLE film")),
        ("pg_explain", revenue),
        ("pg_diagnose", json!({})),
        ("pg_execute", json!({"sql": "UPDATE film SET length = 1", "dry_run": true})),
    ];
    println!("\n| Work | Peak memory (MB) |\n|---|--:|");
    for (work, calls) in [
        ("Eight different tools on Pagila", ordinary),
        ("A 100 MB cell", vec![("pg_query", sql("SELECT repeat('x', 100000000)"))]),
        ("A billion-row SELECT", vec![("pg_query", sql("SELECT generate_series(1, 1000000000)"))]),
        ("A million RETURNING rows", vec![("pg_execute", sql("INSERT INTO sink TABLE million RETURNING *"))]),
    ] {
        let mut client = database.launch().start();
        calls.iter().for_each(|(tool, arguments)| drop(succeed(&mut client, tool, arguments)));
        println!("| {work} | {:.1} |", megabytes(client.process_status("VmHWM")));
    }
    let mut client = database.launch().start();
    client.send_bytes("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n".repeat(1_000_000).as_bytes());
    (0..1_000_000).for_each(|_| drop(client.receive()));
    println!("| A million request lines | {:.1} |", megabytes(client.process_status("VmHWM")));
}

pub fn export(database: &Database) {
    let directory = tempfile::tempdir().unwrap();
    let mut client = database.launch().env("PG_EXPORT_DIR", directory.path().display()).start();
    let times = interleaved(3, 11, |which, round| {
        let file = format!("{which}-{round}.{}", if which == 2 { "jsonl" } else { "csv" });
        let path = directory.path().join(&file);
        let copy = format!("\\copy (TABLE million) TO '{}' CSV HEADER", path.display());
        let (time, ()) = milliseconds(|| match which {
            0 => drop(run(database.psql().args(["-h", "127.0.0.1", "-c", &copy]))),
            _ => assert_eq!(
                succeed(&mut client, "pg_export", &json!({"sql": "TABLE million", "file": file}))["row_count"],
                1_000_000
            ),
        });
        std::fs::remove_file(path).unwrap();
        time
    });
    println!("\n| A million rows to a file | Time (ms) | Against `\\copy` |\n|---|--:|--:|");
    for (name, time) in ["psql's `\\copy`", "`pg_export`, CSV", "`pg_export`, JSON Lines"].iter().zip(&times) {
        println!("| {name} | {time:.0} | {:.2}× |", time / times[0]);
    }
    println!("\nPeak memory while exporting: {:.1} MB.", megabytes(client.process_status("VmHWM")));
}

/// Each table has six columns, a primary key, and a foreign key to an earlier table.
pub fn many_tables(cluster: &Cluster, count: usize) -> Database<'_> {
    let mut script = String::new();
    for at in 0..count {
        let key = if at == 0 { String::new() } else { format!("REFERENCES t{}", at / 2) };
        script += &format!(
            "CREATE TABLE t{at} (id int PRIMARY KEY, ref int {key}, name text, price_{at} numeric, made date, kept bool);\n"
        );
    }
    let database = cluster.database("");
    database.sql(&(script + "ANALYZE"));
    database
}

pub fn catalog_growth(cluster: &Cluster) {
    let mut clients = [1000, 10_000].map(|count| many_tables(cluster, count).launch().start());
    println!("\n| Tool | 1,000 tables (ms) | 10,000 tables (ms) | Growth |\n|---|--:|--:|--:|");
    for (name, tool, arguments) in [
        ("", "pg_list_tables", json!({})),
        ("", "pg_describe_table", json!({"table": "t300"})),
        ("", "pg_schema", json!({})),
        (" with `search`", "pg_schema", json!({"search": "prices"})),
        ("", "pg_join_path", json!({"tables": ["t999", "t512"]})),
        ("", "pg_diagnose", json!({})),
    ] {
        let times = interleaved(2, 7, |which, _| milliseconds(|| succeed(&mut clients[which], tool, &arguments)).0);
        println!("| `{tool}`{name} | {:.0} | {:.0} | {:.1}× |", times[0], times[1], times[1] / times[0]);
    }
    println!(
        "\nPeak memory after all of these at 10,000 tables: {:.1} MB.",
        megabytes(clients[1].process_status("VmHWM"))
    );
}
