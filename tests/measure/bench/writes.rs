//! What measuring a write, and keeping its old rows, cost.

use crate::alone::{many_tables, succeed};
use crate::support::cluster::{Cluster, Database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use crate::{interleaved, megabytes, milliseconds};
use serde_json::json;

const TABLES: &str = "\
    CREATE TABLE account (id int PRIMARY KEY, name text);
    CREATE TABLE entry (id bigint PRIMARY KEY, account int REFERENCES account ON DELETE CASCADE, kind text, at timestamptz, amount numeric(8,2));
    CREATE INDEX ON entry (account)";
const ROWS: &str = "\
    TRUNCATE account, entry; INSERT INTO account VALUES (1, 'first');
    INSERT INTO entry SELECT g, 1, 'kind ' || g % 7, timestamptz '2025-01-01' + g * interval '9 s', g % 5000 / 100.0
    FROM generate_series(1, 50000) g; VACUUM ANALYZE account; VACUUM ANALYZE entry";

pub fn measure(cluster: &Cluster) {
    let database = cluster.database("");
    database.sql(TABLES);
    round_trips(&database);
    keeping_old_rows(&database);
    catalog_growth(cluster);
}

fn round_trips(database: &Database) {
    database.sql(ROWS);
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(database).start();
    let update = json!({"sql": "UPDATE entry SET amount = amount + 1 WHERE id = ?", "params": [1]});
    let insert = json!({"sql": "INSERT INTO account SELECT max(id) + 1, ? FROM account", "params": ["next"]});
    let delete = json!({"sql": "DELETE FROM account WHERE id = (SELECT max(id) FROM account WHERE id > 1)"});
    println!("\n| Write | Round trips | As a dry run |\n|---|--:|--:|");
    for (name, tool, mut arguments) in [
        ("One INSERT", "pg_execute", insert),
        ("One UPDATE", "pg_execute", update.clone()),
        ("One DELETE", "pg_execute", delete),
        ("Ten UPDATEs", "pg_execute_transaction", json!({"statements": vec![update; 10]})),
    ] {
        arguments["dry_run"] = true.into();
        let dry = relay.round_trips(&mut client, tool, &arguments);
        arguments["dry_run"] = false.into();
        println!("| {name} | {} | {dry} |", relay.round_trips(&mut client, tool, &arguments));
    }
}

fn keeping_old_rows(database: &Database) {
    println!(
        "\n| 50,000 rows | Undo off (ms) | Undo on (ms) | Ratio | Peak memory, off (MB) | On (MB) | `pg_undo` (ms) | With it (MB) |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for (name, sql) in [
        ("UPDATE", "UPDATE entry SET amount = amount + 1"),
        ("DELETE", "DELETE FROM entry"),
        ("Cascading DELETE", "DELETE FROM account WHERE id = 1"),
    ] {
        // The third one undoes its write, and only that is timed.
        let mut clients = [database.launch().env("PG_UNDO_ROWS", 0), database.launch(), database.launch()]
            .map(|launch| launch.start());
        let times = interleaved(3, 5, |which, _| {
            database.sql(ROWS);
            let client = &mut clients[which];
            client.value("SELECT 1");
            let (time, result) = milliseconds(|| succeed(client, "pg_execute", &json!({"sql": sql})));
            assert_eq!(result.get("undo").is_some(), which > 0, "{sql}: {result}");
            if which < 2 { time } else { milliseconds(|| succeed(client, "pg_undo", &json!({}))).0 }
        });
        let [off, on, undoing] = clients.map(|client| megabytes(client.process_status("VmHWM")));
        println!(
            "| {name} | {:.0} | {:.0} | {:.2}× | {off:.1} | {on:.1} | {:.0} | {undoing:.1} |",
            times[0],
            times[1],
            times[1] / times[0],
            times[2]
        );
    }
}

fn catalog_growth(cluster: &Cluster) {
    let databases = [100, 10_000].map(|count| many_tables(cluster, count));
    for database in &databases {
        database.sql("INSERT INTO t0 (id, name) VALUES (1, '')");
    }
    let poolers = databases.each_ref().map(|database| PgBouncer::start(database, "pool_size=1"));
    let update = json!({"sql": "UPDATE t0 SET name = md5(name) WHERE id = ?", "params": [1]});
    println!("\n| A one-row UPDATE | 100 tables (ms) | 10,000 tables (ms) | Growth |\n|---|--:|--:|--:|");
    for (name, launches) in [
        ("Direct", databases.each_ref().map(Database::launch)),
        ("Through PgBouncer", poolers.each_ref().map(PgBouncer::launch)),
    ] {
        let mut clients = launches.map(|launch| launch.start());
        let times = interleaved(2, 101, |which, _| {
            clients[which].finish_earlier_calls();
            milliseconds(|| succeed(&mut clients[which], "pg_execute", &update)).0
        });
        println!("| {name} | {:.2} | {:.2} | {:.1}× |", times[0], times[1], times[1] / times[0]);
    }
}
