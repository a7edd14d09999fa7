//! What measuring a write, and keeping its old rows, cost.

use crate::data::{Data, many_tables};
use crate::line::{DISTANT, Line};
use crate::support::client::Launch;
use crate::support::cluster::{Cluster, Database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::{eventually, run};
use crate::{heading, interleaved, median, milliseconds, peak_megabytes, scaled, succeed};
use serde_json::json;
use std::path::Path;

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
    let directory = tempfile::tempdir().unwrap();
    let undos = directory.path();
    one_row(&data.cluster.database(""), undos);
    against_psql(data.cluster, undos);
    keeping_old_rows(&database, undos);
    largest_undo(&data.cluster.database(""), undos);
    catalog_growth([&many_tables(data.cluster, 100), data.large_catalog()], undos);
}

fn keeping_undos(launch: Launch, undos: &Path) -> Launch {
    launch.env("PG_UNDO_DIR", undos.display())
}

fn one_row(database: &Database, undos: &Path) {
    // Seven rows fill a page.
    database.sql(&format!(
        "CREATE TABLE large (id int PRIMARY KEY, n int, filler char(1000) DEFAULT '');
         CREATE TABLE small (LIKE large INCLUDING ALL); INSERT INTO small SELECT g, g FROM generate_series(1, 100) g;
         INSERT INTO large SELECT g, g FROM generate_series(1, {}) g; VACUUM ANALYZE",
        scaled(920_000)
    ));
    heading(&["One row, with its undo kept", "Round trips", "Time (ms)", "Rows read by scans"]);
    for table in ["small", "large"] {
        let size = database.sql(&format!("SELECT pg_size_pretty(pg_relation_size('{table}'))"));
        let counter = |name: &str| -> usize {
            database.sql(&format!("SELECT {name} FROM pg_stat_user_tables WHERE relname = '{table}'")).parse().unwrap()
        };
        for (name, changed, sql) in [
            ("INSERT", "n_tup_ins", format!("INSERT INTO {table} VALUES (-1 * ?, 0)")),
            ("UPDATE", "n_tup_upd", format!("UPDATE {table} SET n = n + 1 WHERE id = ?")),
            ("DELETE", "n_tup_del", format!("DELETE FROM {table} WHERE id = ?")),
        ] {
            let (changed_before, scanned_before) = (counter(changed), counter("seq_tup_read"));
            let mut writes = 0;
            let mut write = |client: &mut _| {
                writes += 1;
                let result = succeed(client, "pg_execute", &json!({"sql": sql, "params": [writes]}));
                assert!(result.get("undo").is_some(), "{sql}: {result}");
            };
            let line = Line::to(database, DISTANT);
            let [mut near, mut far] =
                [database.launch(), line.launch(database)].map(|launch| keeping_undos(launch, undos).start());
            write(&mut near);
            let time = median(21, || {
                near.finish_earlier_calls();
                milliseconds(|| write(&mut near)).0
            });
            write(&mut far);
            line.settle();
            let trips = line.trips_during(|| write(&mut far));
            // A session reports its counters when it ends.
            drop((near, far));
            eventually("the counters arrive", || {
                database.sessions("client_addr IS NOT NULL") == 0 && counter(changed) >= changed_before + writes
            });
            let scanned = (counter("seq_tup_read") - scanned_before) / writes;
            println!("| {name}, in a table of {size} | {trips} | {time:.1} | {scanned} |");
        }
    }
    database.sql("DROP TABLE large");
}

/// A write, and what it needs.
struct Work {
    name: &'static str,
    tables: String,
    /// Brings the rows back to how they were, before each run.
    rows: String,
    sql: &'static str,
}

fn works() -> Vec<Work> {
    let on_entries = |name, sql| Work { name, tables: TABLES.into(), rows: ROWS.into(), sql };
    let partition =
        |at| format!("CREATE TABLE event_{at} PARTITION OF event FOR VALUES WITH (MODULUS 200, REMAINDER {at});");
    vec![
        on_entries("UPDATE of 900 rows", "UPDATE entry SET amount = amount + 1 WHERE id <= 900"),
        on_entries("DELETE of 900 rows", "DELETE FROM entry WHERE id <= 900"),
        on_entries("UPDATE of 50,000 rows", "UPDATE entry SET amount = amount + 1"),
        on_entries("DELETE of 50,000 rows", "DELETE FROM entry"),
        Work {
            name: "A boolean on 1,500 rows with 1 MB of text each",
            tables: format!(
                "CREATE TABLE doc (id int PRIMARY KEY, is_read bool, body text);
                 INSERT INTO doc SELECT g, false, repeat(md5(g::text), 32768) FROM generate_series(1, {}) g",
                scaled(1500)
            ),
            rows: "VACUUM ANALYZE doc".into(),
            sql: "UPDATE doc SET is_read = NOT is_read",
        },
        Work {
            name: "DELETE of 4,000 rows of 200 partitions, with a cascade",
            tables: format!(
                "CREATE TABLE event (id int PRIMARY KEY, kind text) PARTITION BY HASH (id); {}
                 CREATE TABLE detail (id int PRIMARY KEY, event int REFERENCES event ON DELETE CASCADE);
                 CREATE INDEX ON detail (event)",
                (0..200).map(partition).collect::<String>()
            ),
            rows: "INSERT INTO event SELECT g, 'kind' FROM generate_series(1, 20000) g ON CONFLICT DO NOTHING;
                   INSERT INTO detail SELECT id, id FROM event ON CONFLICT DO NOTHING; VACUUM ANALYZE event, detail"
                .into(),
            sql: "DELETE FROM event WHERE id <= 4000",
        },
        Work {
            name: "ON UPDATE CASCADE of 20,000 rows, chosen by two jsonb conditions",
            tables: "CREATE TABLE member (id int PRIMARY KEY, profile jsonb);
                     CREATE TABLE visit (id int PRIMARY KEY, member int REFERENCES member ON UPDATE CASCADE);
                     CREATE INDEX ON visit (member);
                     INSERT INTO member SELECT g, jsonb_build_object('plan', g % 2, 'active', true)
                     FROM generate_series(1, 40000) g; INSERT INTO visit SELECT id, id FROM member"
                .into(),
            rows: "VACUUM ANALYZE member, visit".into(),
            sql: "UPDATE member SET id = -id WHERE profile->>'plan' = '0' AND profile @> '{\"active\": true}'",
        },
    ]
}

fn against_psql(cluster: &Cluster, undos: &Path) {
    heading(&["With its undo kept", "psql (ms)", "`pg_execute` (ms)", "Ratio", "Within 4× and 20 ms"]);
    for Work { name, tables, rows, sql } in works() {
        let database = cluster.database("");
        database.sql(&tables);
        let mut client = keeping_undos(database.launch(), undos).start();
        client.value("SELECT 1");
        let times = interleaved(2, 5, |which, _| {
            database.sql(&rows);
            if which == 0 {
                return psql_milliseconds(&database, sql);
            }
            let (time, result) = milliseconds(|| succeed(&mut client, "pg_execute", &json!({"sql": sql})));
            assert!(result.get("undo").is_some(), "{sql}: {result}");
            time
        });
        let (psql, ours) = (times[0], times[1]);
        let is_within = if ours <= 4.0 * psql + 20.0 { "yes" } else { "no" };
        println!("| {name} | {psql:.1} | {ours:.1} | {:.1}× | {is_within} |", ours / psql);
    }
}

/// By psql's own clock, which leaves out its start and its login.
fn psql_milliseconds(database: &Database, sql: &str) -> f64 {
    let printed = run(database.psql().args(["-h", "127.0.0.1", "-c", "\\timing on", "-c", sql]));
    printed.split_whitespace().nth(1).and_then(|time| time.parse().ok()).unwrap_or_else(|| panic!("{printed}"))
}

/// An undo holds at most 128 MB.
fn largest_undo(database: &Database, undos: &Path) {
    heading(&["Deleting 120 MB, and undoing it", "DELETE (ms)", "Peak memory (MB)", "`pg_undo` (ms)", "With it (MB)"]);
    for (name, rows, bytes) in [("75,000 rows of 1.6 kB", 75_000, 1600), ("120 rows of 1 MB", 120, 1_000_000)] {
        database.sql(&format!(
            "CREATE TABLE doc (id int PRIMARY KEY, body text);
             INSERT INTO doc SELECT g, repeat(md5(g::text), {}) FROM generate_series(1, {}) g; VACUUM ANALYZE doc",
            bytes / 32,
            scaled(rows)
        ));
        let mut client = keeping_undos(database.launch(), undos).start();
        let (writing, result) = milliseconds(|| succeed(&mut client, "pg_execute", &json!({"sql": "DELETE FROM doc"})));
        assert!(result.get("undo").is_some(), "{name}: {result}");
        let peak = peak_megabytes(client.child.id());
        let (undoing, _) = milliseconds(|| succeed(&mut client, "pg_undo", &json!({})));
        println!("| {name} | {writing:.0} | {peak:.1} | {undoing:.0} | {:.1} |", peak_megabytes(client.child.id()));
        database.sql("DROP TABLE doc");
    }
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
    let blocks = |at| {
        format!(
            "DO $$ BEGIN IF NOT EXISTS (SELECT FROM item WHERE id = -{at}) THEN UPDATE item SET name = 'block' WHERE id = {at}; \
             END IF; END $$;\nALTER TABLE t{} ALTER name SET DEFAULT '{at}';\n",
            at % 100
        )
    };
    let rows = script(count * 200, &|at| format!("{at}\tthe name of item number {at}\t2026-01-02 03:04:05\n"));
    let dump = format!(
        "CREATE TABLE big (id int, name text, at timestamp);\nCOPY big FROM stdin;\n{rows}\\.\nALTER TABLE big ADD PRIMARY KEY (id);\n"
    );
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
        ("5,000 pairs of a DO block and an ALTER", script(count / 2, &blocks)),
        ("A dump with 2,000,000 rows, 110 MB", dump),
    ] {
        std::fs::write(&path, sql).unwrap();
        let (psql, _) = milliseconds(|| run(databases[0].psql().args(["-h", "127.0.0.1", "-1", "-f"]).arg(&path)));
        let (ours, client) = milliseconds(|| {
            let launch = keeping_undos(databases[1].launch(), &directory.path().join("undos"));
            let mut client = launch.env("PG_SCRIPT_DIR", directory.path().display()).start();
            succeed(&mut client, "pg_migrate", &json!({"file": "script.sql"}));
            client
        });
        println!("| {name} | {:.1} | {:.1} | {:.0} |", psql / 1000.0, ours / 1000.0, peak_megabytes(client.child.id()));
    }
}

fn keeping_old_rows(database: &Database, undos: &Path) {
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
            .map(|launch| keeping_undos(launch, undos).start());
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

fn catalog_growth(databases: [&Database; 2], undos: &Path) {
    let poolers = databases.map(|database| PgBouncer::start(database, "pool_size=2"));
    let update = json!({"sql": "UPDATE t0 SET name = md5(name) WHERE id = ?", "params": [1]});
    heading(&["A one-row UPDATE", "100 tables (ms)", "10,000 tables (ms)", "Growth"]);
    for (name, launches) in
        [("Direct", databases.map(Database::launch)), ("Through PgBouncer", poolers.each_ref().map(PgBouncer::launch))]
    {
        let mut clients = launches.map(|launch| keeping_undos(launch, undos).start());
        let times = interleaved(2, 101, |which, _| {
            clients[which].finish_earlier_calls();
            milliseconds(|| succeed(&mut clients[which], "pg_execute", &update)).0
        });
        println!("| {name} | {:.2} | {:.2} | {:.1}× |", times[0], times[1], times[1] / times[0]);
    }
}
