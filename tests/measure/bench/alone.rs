//! What the peers have no counterpart for.

use crate::line::Line;
use crate::support::cluster::{Cluster, Database};
use crate::support::run;
use crate::{heading, interleaved, milliseconds, peak_megabytes, scaled, succeed};
use serde_json::json;
use std::time::Duration;

pub fn cut_results(cluster: &Cluster) {
    let database = cluster.postgres();
    let line = Line::to(&database, Duration::ZERO);
    heading(&["1,000 rows, cut to one result", "Fetched (MB)", "Peak memory (MB)"]);
    for (name, columns, characters) in [
        ("One cell of 10,000 characters", 1, 10_000),
        ("10 cells of 1,000", 10, 1000),
        ("100 cells of 100", 100, 100),
        ("100 cells of 10,000", 100, 10_000),
    ] {
        let cells = vec![format!("rpad(g::text, {characters}, 'x ')"); columns].join(", ");
        let arguments = json!({"sql": format!("SELECT {cells} FROM generate_series(1, 1000) g")});
        let mut client = line.launch(&database).start();
        client.value("SELECT 1");
        line.settle();
        let bytes = line.bytes_fetched_during(|| {
            assert_eq!(succeed(&mut client, "pg_query", &arguments)["truncated"], true);
            line.settle();
        });
        println!("| {name} | {:.2} | {:.1} |", bytes as f64 / 1e6, peak_megabytes(client.child.id()));
    }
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
    heading(&["Work", "Peak memory (MB)"]);
    for (work, calls) in [
        ("Eight different tools on Pagila", ordinary),
        ("A 100 MB cell", vec![("pg_query", sql("SELECT repeat('x', 100000000)"))]),
        ("A billion-row SELECT", vec![("pg_query", sql("SELECT generate_series(1, 1000000000)"))]),
        ("A million RETURNING rows", vec![("pg_execute", sql("INSERT INTO sink TABLE million RETURNING *"))]),
    ] {
        let mut client = database.launch().start();
        calls.iter().for_each(|(tool, arguments)| drop(succeed(&mut client, tool, arguments)));
        println!("| {work} | {:.1} |", peak_megabytes(client.child.id()));
    }
    database.sql("DROP TABLE sink");
    let mut client = database.launch().start();
    client.send_bytes("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n".repeat(scaled(1_000_000)).as_bytes());
    (0..scaled(1_000_000)).for_each(|_| drop(client.receive()));
    println!("| A million request lines | {:.1} |", peak_megabytes(client.child.id()));
}

pub fn export(database: &Database) {
    let directory = tempfile::tempdir().unwrap();
    let mut client = database.launch().env("PG_EXPORT_DIR", directory.path().display()).start();
    let times = interleaved(3, 7, |which, round| {
        let file = format!("{which}-{round}.{}", if which == 2 { "jsonl" } else { "csv" });
        let path = directory.path().join(&file);
        let copy = format!("\\copy (TABLE million) TO '{}' CSV HEADER", path.display());
        let (time, ()) = milliseconds(|| match which {
            0 => drop(run(database.psql().args(["-h", "127.0.0.1", "-c", &copy]))),
            _ => assert_eq!(
                succeed(&mut client, "pg_export", &json!({"sql": "TABLE million", "file": file}))["row_count"],
                scaled(1_000_000)
            ),
        });
        std::fs::remove_file(path).unwrap();
        time
    });
    heading(&["A million rows to a file", "Time (ms)", "Against `\\copy`"]);
    for (name, time) in ["psql's `\\copy`", "`pg_export`, CSV", "`pg_export`, JSON Lines"].iter().zip(&times) {
        println!("| {name} | {time:.0} | {:.2}× |", time / times[0]);
    }
    println!("\nPeak memory while exporting: {:.1} MB.", peak_megabytes(client.child.id()));
}
