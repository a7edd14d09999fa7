//! Every tool, through stdio on a warm connection and through `call`, on loopback and 40 ms away.

use crate::data::{Data, add_million, many_tables, twin};
use crate::line::{DISTANT, Line};
use crate::support::client::{Client, Launch};
use crate::support::cluster::Database;
use crate::{heading, median, milliseconds, peak_megabytes, scaled, succeed};
use serde_json::{Value, json};
use std::path::Path;

const COLUMNS: [&str; 6] =
    ["Round trips", "Loopback (ms)", "At 40 ms (ms)", "`call` (ms)", "`call` at 40 ms (ms)", "Peak memory (MB)"];
const UPDATE: &str = "UPDATE film SET length = length # 1 WHERE film_id = 1";
/// A slow call gets fewer rounds, so that they take about this long together.
const MILLISECONDS_FOR_ROUNDS: f64 = 300.0;

/// A tool, what follows its name in the table, and its arguments.
struct Case(&'static str, &'static str, Value);

pub fn on_pagila(data: &Data) {
    let sql = |sql: &str| json!({"sql": sql});
    let optional_filters = "SELECT * FROM customer WHERE (? IS NULL OR store_id = ?) AND (? IS NULL OR last_name = ?) \
                            AND (? IS NULL OR customer_id = ?)";
    let by_date = "SELECT * FROM rental JOIN customer USING (customer_id) WHERE return_date = '2022-06-01'";
    let migration = "CREATE TABLE note (id int PRIMARY KEY); ALTER TABLE note ADD body text; \
                     INSERT INTO note VALUES (1, 'one'); DROP TABLE note";
    let cases = [
        Case("pg_health", "", json!({})),
        Case("pg_list_databases", "", json!({})),
        Case("pg_list_schemas", "", json!({})),
        Case("pg_list_tables", "", json!({})),
        Case("pg_describe_table", "", json!({"table": "film"})),
        Case("pg_describe_table", " with `values`", json!({"table": "film", "values": true})),
        Case("pg_schema", "", json!({})),
        Case("pg_schema", " with `search`", json!({"search": "rentals"})),
        Case("pg_definition", "", json!({"name": "film"})),
        Case("pg_join_path", "", json!({"tables": ["payment", "category"]})),
        Case("pg_compare", "", json!({"other_database": data.empty_pagila().name})),
        Case("pg_diagnose", "", json!({})),
        Case("pg_query", "", sql("SELECT * FROM customer WHERE customer_id = 1")),
        Case(
            "pg_query",
            " with three `? IS NULL`",
            json!({"sql": optional_filters, "params": [1, 1, null, null, null, null]}),
        ),
        Case("pg_explain", "", sql(by_date)),
        Case("pg_advise_indexes", "", sql(by_date)),
        Case("pg_export", " of 1,000 rows", json!({"sql": "TABLE film", "file": "out.csv"})),
        Case("pg_execute", " of one row", sql(UPDATE)),
        Case("pg_execute", " as a dry run", json!({"sql": UPDATE, "dry_run": true})),
        Case("pg_execute_transaction", " of ten", json!({"statements": vec![UPDATE; 10]})),
        Case("pg_undo", " of one row", json!({})),
        Case("pg_migrate", " of four statements", sql(migration)),
    ];
    data.pagila().try_extension("hypopg");
    print_table("On Pagila", data.pagila(), &cases);
}

pub fn on_large_tables(data: &Data) {
    let database = data.cluster.database("");
    let texts: Vec<String> = (0..100).map(|at| format!("md5((g % {})::text) AS c{at}", 2 + at * at)).collect();
    let mut setup = format!("CREATE TABLE wide AS SELECT {} FROM generate_series(1, 20000) g;", texts.join(", "));
    setup += "CREATE TABLE parted (part int, id int, customer int) PARTITION BY LIST (part);";
    let parts = scaled(500);
    for part in 0..parts {
        setup += &format!("CREATE TABLE part{part} PARTITION OF parted FOR VALUES IN ({part});");
    }
    database.sql(&format!("{setup} INSERT INTO parted SELECT g % {parts}, g, g FROM generate_series(1, {parts}000) g"));
    database.try_extension("hypopg");
    add_million(&database);
    let lookup = json!({"sql": "SELECT * FROM parted WHERE customer = 7"});
    let safer = json!({"sql": "ALTER TABLE million ALTER kind SET NOT NULL", "review": true});
    let cases = [
        Case("pg_query", ", a million rows", json!({"sql": "TABLE million"})),
        Case("pg_describe_table", " with `values`, a million rows", json!({"table": "million", "values": true})),
        Case("pg_describe_table", " with `values`, 100 text columns", json!({"table": "wide", "values": true})),
        Case("pg_migrate", " with `review`, a million rows", safer),
        Case("pg_describe_table", ", 500 partitions", json!({"table": "parted"})),
        Case("pg_explain", ", 500 partitions", lookup.clone()),
        Case("pg_advise_indexes", ", 500 partitions", lookup),
    ];
    print_table("On large tables", &database, &cases);
}

pub fn on_large_catalog(data: &Data) {
    let smaller = many_tables(data.cluster, scaled(1000));
    let [smaller_cases, cases] = [&smaller, data.large_catalog()].map(|database| {
        [
            Case("pg_list_tables", "", json!({})),
            Case("pg_describe_table", "", json!({"table": "t30"})),
            Case("pg_describe_table", " of an unknown name", json!({"table": "tt30"})),
            Case("pg_schema", "", json!({})),
            Case("pg_schema", " with `search`", json!({"search": "prices"})),
            Case("pg_definition", "", json!({"name": "t30"})),
            Case("pg_definition", " of an unknown name", json!({"name": "tt30"})),
            Case("pg_join_path", "", json!({"tables": ["t99", "t64"]})),
            Case("pg_diagnose", "", json!({})),
            Case("pg_compare", "", json!({"other_database": twin(database).name})),
        ]
    });
    heading(&[&["On 10,000 tables"][..], &COLUMNS, &["Growth from 1,000"]].concat());
    let directory = tempfile::tempdir().unwrap();
    for (smaller_case, case) in smaller_cases.iter().zip(&cases) {
        let (before, _) = smaller_case.on_loopback(&smaller, directory.path());
        let (time, row) = case.measure(data.large_catalog(), directory.path());
        println!("{row} {:.1}× |", time / before);
    }
}

fn print_table(title: &str, database: &Database, cases: &[Case]) {
    heading(&[&[title][..], &COLUMNS].concat());
    let directory = tempfile::tempdir().unwrap();
    cases.iter().for_each(|case| println!("{}", case.measure(database, directory.path()).1));
}

fn rounds_for(one_call: f64) -> usize {
    ((MILLISECONDS_FOR_ROUNDS / one_call) as usize).min(51) | 1
}

impl Case {
    /// Gives the time on loopback, and the table's row. At a distance the delay rules, so one call is timed.
    fn measure(&self, database: &Database, exports: &Path) -> (f64, String) {
        let (near, peak) = self.on_loopback(database, exports);
        let line = Line::to(database, DISTANT);
        let mut client = line.launch(database).env("PG_EXPORT_DIR", exports.display()).start();
        let (mut far, mut trips) = (0.0, 0);
        // The first call warms the connection.
        for _ in 0..2 {
            self.prepare(&mut client, exports);
            line.settle();
            trips = line.trips_during(|| far = self.through_stdio(&mut client));
        }
        // What there is to undo ends with the process.
        let calls = if self.0 == "pg_undo" {
            " | ".to_owned()
        } else {
            let call = median(rounds_for(near + 30.0), || self.through_call(database.launch(), exports));
            format!("{call:.0} | {:.0}", self.through_call(line.launch(database), exports))
        };
        let decimals = usize::from(near < 10.0);
        (near, format!("| `{}`{} | {trips} | {near:.decimals$} | {far:.0} | {calls} | {peak:.1} |", self.0, self.1))
    }

    /// Gives the time and the peak memory.
    fn on_loopback(&self, database: &Database, exports: &Path) -> (f64, f64) {
        let mut client = database.launch().env("PG_EXPORT_DIR", exports.display()).start();
        let mut sample = || {
            self.prepare(&mut client, exports);
            self.through_stdio(&mut client)
        };
        let time = median(rounds_for(sample()), sample);
        (time, peak_megabytes(client.child.id()))
    }

    fn prepare(&self, client: &mut Client, exports: &Path) {
        let _ = std::fs::remove_file(exports.join("out.csv"));
        if self.0 == "pg_undo" {
            succeed(client, "pg_execute", &json!({"sql": UPDATE}));
            std::thread::sleep(crate::PAUSE);
        }
    }

    fn through_stdio(&self, client: &mut Client) -> f64 {
        let (time, result) = milliseconds(|| client.call(self.0, self.2.clone()));
        self.check(&result);
        time
    }

    /// From launch to exit.
    fn through_call(&self, launch: Launch, exports: &Path) -> f64 {
        let _ = std::fs::remove_file(exports.join("out.csv"));
        let launch = launch.env("PG_EXPORT_DIR", exports.display()).args(&["call", self.0, &self.2.to_string()]);
        let (time, finished) = milliseconds(|| launch.feed(""));
        self.check(finished.replies().first().unwrap_or_else(|| panic!("{}: {}", self.0, finished.stderr)));
        time
    }

    fn check(&self, result: &Value) {
        let expected = self.1.contains("unknown").then_some("not_found");
        assert_eq!(result.get("error").and(result["kind"].as_str()), expected, "{}: {result}", self.0);
    }
}
