//! `pg_compare {table}` on two databases' tables of a million rows.

use crate::data::{add_million, twin};
use crate::line::Line;
use crate::support::cluster::Cluster;
use crate::{heading, milliseconds, peak_megabytes, succeed};
use serde_json::{Value, json};
use std::time::Duration;

/// Each change adds to those before it.
const CHANGES: [(&str, &str); 4] =
    [("None", "false"), ("Three", "id IN (1, 500, 70000)"), ("One in a thousand", "id % 1000 = 7"), ("All", "true")];

pub fn measure(cluster: &Cluster) {
    let this = cluster.database("");
    add_million(&this);
    this.sql("ALTER TABLE million ADD PRIMARY KEY (id)");
    let other = twin(&this);
    let arguments = json!({"table": "million", "other_database": other.name});
    heading(&["Rows that differ", "Counted", "Fetched (kB)", "Time (ms)", "Reply (characters)", "Peak memory (MB)"]);
    for (name, condition) in CHANGES {
        other.sql(&format!("UPDATE million SET amount = amount + 1 WHERE {condition}"));
        let line = Line::to(&this, Duration::ZERO);
        let mut client = line.launch(&this).start();
        let (mut time, mut result) = (0.0, Value::Null);
        let bytes = line.bytes_fetched_during(|| {
            (time, result) = milliseconds(|| succeed(&mut client, "pg_compare", &arguments));
        });
        let (count, chars) = (&result["differing"]["count"], result.to_string().chars().count());
        let peak = peak_megabytes(client.child.id());
        println!("| {name} | {count} | {} | {time:.0} | {chars} | {peak:.1} |", bytes / 1000);
    }
}
