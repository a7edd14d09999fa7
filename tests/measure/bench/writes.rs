//! What measuring a write, and keeping its old rows, cost.

use crate::data::{Data, many_tables};
use crate::support::cluster::{Cluster, Database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::run;
use crate::{heading, interleaved, milliseconds, peak_megabytes, scaled, succeed};
use serde_json::json;

const TABLES: &str = "\
    CREATE TABLE account (id int PRIMARY KEY, name text);
    CREATE TABLE entry (id bigint PRIMARY KEY, account int REFERENCES account ON DELETE CASCADE, kind text, at timestamptz, amount numeric(8,2));
    CREATE INDEX ON entry (account)";
const ROWS: &str = "\
    TRUNCATE account, entry; INSERT INTO account VALUES (1, 'first');
    INSERT INTO entry SELECT g, 1, 'kind ' || g % 7, timestamptz '2025-01-01' + g * interval '9 s', g % 5000 / 100.0
    FROM generate_series(1, 50000) g; VACUUM ANALYZE account; VACUUM ANALYZE entry";

pub fn measure(data: &Data) {
    let database = data.cluster.database("");
    database.sql(TABLES);
    keeping_old_rows(&database);
    catalog_growth([&many_tables(data.cluster, 100), data.large_catalog()]);
}

pub fn scripts(cluster: &Cluster) {
    let count = scaled(10_000);
    let script = |count, statement: &dyn Fn(usize) -> String| (0..count).map(statement).collect::<String>();
    let table = |at| {
        format!(
            "CREATE TABLE t{at} (id int PRIMARY KEY);\nALTER TABLE t{at} ADD name text;\nCREATE INDEX ON t{at} (name);\n\
             COMMENT ON TABLE t{at} IS 'Table {at}';\nINSERT INTO t{at} VALUES (1, 'one');\n"
        )
    };
    // One transaction keeps a lock on all that it creates.
    cluster.configure("max_locks_per_transaction = 512");
    cluster.control("restart");
    let databases = [cluster.database(""), cluster.database("")];
    databases.iter().for_each(|database| drop(database.sql("CREATE TABLE item (id int PRIMARY KEY, name text)")));
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("script.sql");
    heading(&["Script", "psql (s)", "`pg_migrate` (s)", "Peak memory (MB)"]);
    for (name, sql) in [
        ("INSERTs of one row", script(count, &|at| format!("INSERT INTO item VALUES ({at}, 'item {at}');\n"))),
        ("UPDATEs of one row", script(count, &|at| format!("UPDATE item SET name = 'new' WHERE id = {at};\n"))),
        ("2,000 tables, each with an ALTER, an index, a comment and a row", script(count / 5, &table)),
    ] {
        std::fs::write(&path, sql).unwrap();
        let (psql, _) = milliseconds(|| run(databases[0].psql().args(["-h", "127.0.0.1", "-1", "-f"]).arg(&path)));
        let (ours, client) = milliseconds(|| {
            let mut client = databases[1].launch().env("PG_SCRIPT_DIR", directory.path().display()).start();
            succeed(&mut client, "pg_migrate", &json!({"file": "script.sql"}));
            client
        });
        println!("| {name} | {:.1} | {:.1} | {:.0} |", psql / 1000.0, ours / 1000.0, peak_megabytes(client.child.id()));
    }
}

fn keeping_old_rows(database: &Database) {
    heading(&[
        "50,000 rows",
        "Undo off (ms)",
        "Undo on (ms)",
        "Ratio",
        "Peak memory, off (MB)",
        "On (MB)",
        "`pg_undo` (ms)",
        "With it (MB)",
    ]);
    for (name, sql) in [
        ("UPDATE", "UPDATE entry SET amount = amount + 1"),
        ("DELETE", "DELETE FROM entry"),
        ("Cascading DELETE", "DELETE FROM account WHERE id = 1"),
    ] {
        // The third one undoes its write, and only that is timed.
        let mut clients = [database.launch().env("PG_UNDO_ROWS", 0), database.launch(), database.launch()]
            .map(|launch| launch.start());
        let times = interleaved(3, 3, |which, _| {
            database.sql(ROWS);
            let client = &mut clients[which];
            client.value("SELECT 1");
            let (time, result) = milliseconds(|| succeed(client, "pg_execute", &json!({"sql": sql})));
            assert_eq!(result.get("undo").is_some(), which > 0, "{sql}: {result}");
            if which < 2 { time } else { milliseconds(|| succeed(client, "pg_undo", &json!({}))).0 }
        });
        let [off, on, undoing] = clients.map(|client| peak_megabytes(client.child.id()));
        println!(
            "| {name} | {:.0} | {:.0} | {:.2}× | {off:.1} | {on:.1} | {:.0} | {undoing:.1} |",
            times[0],
            times[1],
            times[1] / times[0],
            times[2]
        );
    }
}

fn catalog_growth(databases: [&Database; 2]) {
    let poolers = databases.map(|database| PgBouncer::start(database, "pool_size=1"));
    let update = json!({"sql": "UPDATE t0 SET name = md5(name) WHERE id = ?", "params": [1]});
    heading(&["A one-row UPDATE", "100 tables (ms)", "10,000 tables (ms)", "Growth"]);
    for (name, launches) in
        [("Direct", databases.map(Database::launch)), ("Through PgBouncer", poolers.each_ref().map(PgBouncer::launch))]
    {
        let mut clients = launches.map(|launch| launch.start());
        let times = interleaved(2, 101, |which, _| {
            clients[which].finish_earlier_calls();
            milliseconds(|| succeed(&mut clients[which], "pg_execute", &update)).0
        });
        println!("| {name} | {:.2} | {:.2} | {:.1}× |", times[0], times[1], times[1] / times[0]);
    }
}
