//! A script must do through us what it does through psql, and hold nobody up meanwhile.

use crate::pattern::assert_like;
use crate::support::cluster::{BIN, Database, database, driver};
use crate::support::pgbouncer::PgBouncer;
use crate::support::{eventually, run};
use serde_json::json;
use std::process::Command;

const SETUP: &str = "
    CREATE TABLE log (id serial, note text, commit int8 DEFAULT txid_current(), memory text DEFAULT current_setting('work_mem'),
                      isolation text DEFAULT current_setting('transaction_isolation'));
    CREATE TABLE node (id int PRIMARY KEY, next int REFERENCES node DEFERRABLE)";

/// `#` stands for a number that is new each time.
const STATEMENTS: &[&str] = &[
    "INSERT INTO log (note) VALUES ('plain #');",
    "INSERT INTO log (note) SELECT 'kept ' || sum(n) FROM kept;",
    "INSERT INTO kept VALUES (#);",
    "INSERT INTO log (note) VALUES ('a #'); INSERT INTO log (note) VALUES ('after ' || currval('log_id_seq'));",
    "SET work_mem = '10#kB';",
    "SET LOCAL work_mem = '20#kB';",
    "RESET work_mem;",
    "SELECT set_config('work_mem', '30#kB', true);",
    "DO $$ BEGIN SET LOCAL work_mem = '40#kB'; INSERT INTO log (note) VALUES ('block #'); END $$;",
    "CREATE TABLE t# (id serial PRIMARY KEY, body text);\nCOPY t# (body) FROM stdin;\na;b\n\\N\nit's \\\\.\n\\.",
    "COPY log (note) FROM STDIN WITH (FORMAT csv); -- rows\n\"two\nlines #\"\n\\.",
    "\\copy log (note) from stdin\ncopied #\n\\.",
    "\\echo don't #",
];

/// These make sense only within a block.
const IN_BLOCKS: &[&str] = &[
    "CREATE TEMP TABLE brief ON COMMIT DROP AS SELECT # AS n; INSERT INTO log (note) SELECT n FROM brief;",
    "SET CONSTRAINTS ALL DEFERRED; INSERT INTO node VALUES (#, -#); INSERT INTO node VALUES (-#, NULL);",
];

fn script(random: &mut fastrand::Rng, has_blocks: bool) -> String {
    let mut lines = vec!["\\set ON_ERROR_STOP on", "CREATE TEMP TABLE kept (n int);"];
    for _ in 0..8 {
        let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
        let statements = [pick(STATEMENTS), pick(STATEMENTS)];
        let (begin, special) = (pick(&["BEGIN;", "BEGIN ISOLATION LEVEL SERIALIZABLE;"]), pick(IN_BLOCKS));
        match has_blocks && random.bool() {
            true => lines.extend([begin, statements[0], special, statements[1], "COMMIT;"]),
            false => lines.extend(statements),
        }
    }
    lines.extend(["BEGIN; COMMIT;"].iter().filter(|_| has_blocks));
    lines.iter().zip(10..).map(|(line, number): (_, u32)| line.replace('#', &number.to_string()) + "\n").collect()
}

/// With each row's transaction numbered from 1, so that it shows the commits.
fn dump(database: &Database) -> String {
    database.sql(
        "UPDATE log SET commit = nth FROM (SELECT id, dense_rank() OVER (ORDER BY commit) FROM log) r(id, nth) WHERE r.id = log.id;
         CREATE INDEX in_order ON log (id); CLUSTER log USING in_order",
    );
    full_dump(database)
}

fn full_dump(database: &Database) -> String {
    let port = database.cluster.port.to_string();
    let arguments = ["-h", "127.0.0.1", "-U", "postgres", "-p", &port, &database.name];
    let text = run(Command::new(BIN.join("pg_dump")).env_clear().args(arguments));
    text.lines().filter(|line| !line.contains("restrict ")).map(|line| format!("{line}\n")).collect()
}

#[test]
fn generated_scripts_give_the_same_dump_and_commits_as_in_psql() {
    let (mut random, directory) = (fastrand::Rng::with_seed(22), tempfile::tempdir().unwrap());
    let path = directory.path().join("script.sql");
    for round in 0..9 {
        let (has_blocks, [theirs, ours]) = (round % 3 > 0, [(); 2].map(|()| database()));
        let text = script(&mut random, has_blocks);
        std::fs::write(&path, &text).unwrap();
        [&theirs, &ours].iter().for_each(|database| drop(database.sql(SETUP)));
        run(theirs.psql().args(["-1"].iter().filter(|_| !has_blocks)).arg("-f").arg(&path));
        let mut client = ours.launch().env("PG_SCRIPT_DIR", directory.path().display()).start();
        let arguments = if round % 2 == 0 { json!({"file": "script.sql"}) } else { json!({"sql": text}) };
        let result = client.call("pg_migrate", arguments);
        assert!(result["committed"] == true, "{result}\n{text}");
        assert_eq!(dump(&ours), dump(&theirs), "{text}");
        assert_like!(client.query("TABLE kept"), {"sqlstate": "42P01"});
    }
}

#[test]
fn a_dump_with_data_loads_however_it_was_saved_and_through_a_pooler() {
    let (original, directory) = (database(), tempfile::tempdir().unwrap());
    original.sql(
        "CREATE TABLE shop (id serial PRIMARY KEY, name text); CREATE TABLE sale (shop int REFERENCES shop, note text);
         INSERT INTO shop (name) SELECT 'café ' || g FROM generate_series(1, 20000) g;
         INSERT INTO sale VALUES (1, E'a\\n\\\\.\\nb'), (2, repeat('long ', 300000))",
    );
    let text = full_dump(&original);
    let utf16: Vec<u8> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, is_pooled) in [(text.as_bytes(), true), (&utf16, false)] {
        let copy = database();
        std::fs::write(directory.path().join("dump.sql"), bytes).unwrap();
        let pooler = PgBouncer::start(&copy, "pool_size=2");
        let launch = if is_pooled { pooler.launch() } else { copy.launch() };
        let mut client =
            launch.env("PG_SCRIPT_DIR", directory.path().display()).start().initialize("2025-06-18", json!({}));
        assert_like!(client.call("pg_migrate", json!({"file": "dump.sql"})), {"committed": true});
        assert!(full_dump(&copy) == text);
        let temporary = json!({"sql": "CREATE TEMP TABLE kept ();\nCOMMIT;\nTABLE kept"});
        assert_eq!(client.call("pg_migrate", temporary)["line"] == 3, is_pooled);
    }
}

#[test]
fn ddl_behind_a_long_reader_lets_other_readers_through() {
    let database = database();
    database.sql("CREATE TABLE busy (n int)");
    let connect = || driver(database.cluster.port, &database.name);
    let (mut reader, mut application) = (connect(), connect());
    reader.batch_execute("BEGIN; TABLE busy").unwrap();
    let mut client = database.launch().env("PG_LOCK_TIMEOUT", 60).env("PG_STATEMENT_TIMEOUT", 60).start();
    client.begin_call("pg_execute", json!({"sql": "ALTER TABLE busy ADD m int"}));
    // Each would wait for as long as the reader, if the ALTER kept its place in the queue.
    for _ in 0..2 {
        eventually("the ALTER waits", || {
            database.sql("SELECT count(*) FROM pg_locks WHERE relation = 'busy'::regclass AND NOT granted") == "1"
        });
        application.batch_execute("SET lock_timeout = '20s'; TABLE busy").unwrap();
    }
    reader.batch_execute("COMMIT").unwrap();
    assert_like!(crate::support::client::content(&client.receive()), {"committed": true});
}
