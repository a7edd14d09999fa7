//! `pg_import` beside `\copy`, and `pg_find` over many tables.

use crate::data::{add_million, many_tables, scaled};
use crate::line::Line;
use crate::support::cluster::Cluster;
use crate::support::run;
use crate::{heading, milliseconds, peak_megabytes, succeed};
use serde_json::json;
use std::time::Duration;

pub fn import(cluster: &Cluster) {
    let (from, into, directory) = (cluster.database(""), cluster.database(""), tempfile::tempdir().unwrap());
    add_million(&from);
    into.sql("CREATE TABLE million (id int8, customer int, kind text, at timestamptz, amount numeric(8,2))");
    let path = directory.path().join("rows.csv");
    heading(&[
        "Rows",
        "Source",
        "`\\copy` (ms)",
        "`pg_import` (ms)",
        "Ratio",
        "Peak memory (MB)",
        "Reply (characters)",
    ]);
    for (copies, rounds) in [(1, 3), (10, 1)] {
        let sql = format!("SELECT m.* FROM generate_series(1, {copies}), LATERAL (TABLE million OFFSET 0) m");
        from.sql(&format!("\\copy ({sql}) TO '{}' CSV HEADER", path.display()));
        let best = |load: &mut dyn FnMut()| {
            let timed = |_| {
                into.sql("TRUNCATE million; CHECKPOINT");
                milliseconds(&mut *load).0
            };
            (0..rounds).map(timed).fold(f64::MAX, f64::min)
        };
        let copy = format!("\\copy million FROM '{}' CSV HEADER", path.display());
        let psql = best(&mut || drop(run(into.psql().args(["-h", "127.0.0.1", "-c", &copy]))));
        for (source, arguments) in [
            ("A file", json!({"table": "million", "file": "rows.csv", "timeout": 300})),
            ("A database", json!({"table": "million", "from_sql": sql, "from_database": from.name, "timeout": 300})),
        ] {
            let (mut client, mut chars) = (into.launch().env("PG_IMPORT_DIR", directory.path().display()).start(), 0);
            let time = best(&mut || chars = succeed(&mut client, "pg_import", &arguments).to_string().len());
            let (rows, peak) = (scaled(1_000_000) * copies, peak_megabytes(client.child.id()));
            assert_eq!(into.sql("SELECT count(*) FROM million"), rows.to_string());
            println!("| {rows} | {source} | {psql:.0} | {time:.0} | {:.2}× | {peak:.1} | {chars} |", time / psql);
        }
    }
}

pub fn find(cluster: &Cluster) {
    heading(&["Tables", "Round trips", "Time (ms)", "Peak memory (MB)"]);
    for count in [scaled(500), scaled(5000)] {
        let database = many_tables(cluster, count);
        let line = Line::to(&database, Duration::ZERO);
        let (mut client, mut time) = (line.launch(&database).start(), 0.0);
        client.query("SELECT 1");
        let arguments = json!({"value": "ann@example.com"});
        let trips = line.trips_during(|| time = milliseconds(|| succeed(&mut client, "pg_find", &arguments)).0);
        println!("| {count} | {trips} | {time:.0} | {:.1} |", peak_megabytes(client.child.id()));
    }
}
