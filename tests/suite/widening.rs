//! The steps that a review gives for making an integer key a bigint, run through the tools while others write.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Database, VERSION, database, driver};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

const FILES: &str = "SELECT pg_relation_filenode('\"Order\"'), pg_relation_filenode('line')";
const SCHEMA: &str = "
    SELECT concat_ws(' ', conname, pg_get_constraintdef(oid), obj_description(oid)) FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT concat_ws(' ', table_name, column_name, column_default, is_nullable, identity_generation)
        FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT pg_get_serial_sequence('\"Order\"', 'id') ORDER BY 1";

/// Each statement changes `expected` as it changes the table.
const WRITES: [&str; 4] = [
    "WITH o AS (INSERT INTO \"Order\" (n) VALUES (7) RETURNING id, n), l AS (INSERT INTO line (order_id) SELECT id FROM o)
     INSERT INTO expected SELECT * FROM o",
    "WITH o AS (UPDATE \"Order\" SET n = n + 1 WHERE id = {n} RETURNING id, n) UPDATE expected e SET n = o.n FROM o WHERE e.id = o.id",
    "WITH o AS (DELETE FROM \"Order\" WHERE id = {n} RETURNING id) DELETE FROM expected WHERE id IN (TABLE o)",
    "WITH o AS (UPDATE \"Order\" SET id = DEFAULT WHERE id = {n} RETURNING id) UPDATE expected e SET id = o.id FROM o WHERE e.id = {n}",
];

/// Runs a statement, and agrees if it is asked about.
pub fn confirmed(client: &mut Client, mut arguments: Value) -> Value {
    let result = client.call("pg_execute", arguments.clone());
    if result["kind"] != "needs_confirmation" {
        return result;
    }
    arguments["confirm"] = result["confirm"].clone();
    client.call("pg_execute", arguments)
}

fn review(client: &mut Client, table: &str, column: &str) -> Value {
    let sql = format!("ALTER TABLE {table} ALTER {column} TYPE bigint");
    client.call("pg_migrate", json!({"sql": sql, "review": true}))["review"][0].clone()
}

fn run_steps(client: &mut Client, entry: &Value, writes: &AtomicUsize) {
    for step in entry["safer"].as_str().unwrap_or_else(|| panic!("{entry}")).split(";\n") {
        let before = writes.load(SeqCst);
        crate::support::eventually("each kind of write has run", || writes.load(SeqCst) > before + WRITES.len());
        let mut arguments = json!({"sql": step});
        if step.contains("batch_size") {
            arguments["batch_size"] = 500.into();
        }
        let is_about_lock = |result: &Value| result["sqlstate"] == "55P03" || result["sqlstate"] == "40P01";
        let mut tries = std::iter::repeat_with(|| confirmed(client, arguments.clone())).take(5);
        let result = tries.find(|result| !is_about_lock(result)).unwrap_or_default();
        assert!(result["committed"] == true, "{step}\n{result}");
    }
}

fn write_until(database: &Database, stop: &AtomicBool, writes: &AtomicUsize) {
    let mut server = driver(database.cluster.port, &database.name);
    while !stop.load(SeqCst) {
        let count = writes.fetch_add(1, SeqCst);
        let sql = WRITES[count % WRITES.len()].replace("{n}", &(count * 37 % 3001).to_string());
        if let Err(error) = server.batch_execute(&sql) {
            assert_eq!(error.code().map(|code| code.code()), Some("40P01"), "{sql}: {error:?}");
        }
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
}

fn widen_under_load(key: &str) {
    if *VERSION < 120000 {
        return;
    }
    let database = database();
    database.sql(&format!(
        "CREATE TABLE \"Order\" (id {key} PRIMARY KEY, n int); CREATE INDEX by_n ON \"Order\" (n, id DESC) WHERE n > 0;
         CREATE TABLE line (id serial PRIMARY KEY, order_id int REFERENCES \"Order\" ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE INDEX ON line (order_id); COMMENT ON CONSTRAINT line_order_id_fkey ON line IS 'It''s $$';
         INSERT INTO \"Order\" (n) SELECT generate_series(1, 3000); INSERT INTO line (order_id) SELECT id FROM \"Order\";
         CREATE TABLE expected AS SELECT id::bigint, n FROM \"Order\"; CREATE INDEX ON expected (id)"
    ));
    let before = (database.sql(FILES), database.sql(SCHEMA));
    let mut client = database.launch().start().initialize("2025-06-18", json!({}));
    let (stop, writes) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| write_until(&database, &stop, &writes));
        let migration = scope.spawn(|| {
            let entry = review(&mut client, "\"Order\"", "id");
            assert_like!(entry, {"warning": "~public.line.order_id"});
            run_steps(&mut client, &entry, &writes);
            let entry = review(&mut client, "line", "order_id");
            run_steps(&mut client, &entry, &writes);
        });
        let outcome = migration.join();
        stop.store(true, SeqCst);
        outcome.unwrap();
    });
    assert_eq!((database.sql(FILES), database.sql(SCHEMA)), before);
    let differing =
        "SELECT count(*) FROM \"Order\" o FULL JOIN expected e USING (id) FULL JOIN line l ON l.order_id = o.id
                     WHERE o.n IS DISTINCT FROM e.n OR o.id IS NULL OR l.id IS NULL";
    assert_eq!(database.sql(differing), "0");
    database.sql("SELECT setval(pg_get_serial_sequence('\"Order\"', 'id'), 2147483647)");
    database.sql(WRITES[0]);
    assert_eq!(database.sql("SELECT max(order_id) FROM line"), "2147483648");
}

#[test]
fn a_serial_key_is_widened_under_load() {
    widen_under_load("serial");
}

#[test]
fn an_identity_key_is_widened_under_load() {
    widen_under_load("int GENERATED ALWAYS AS IDENTITY");
}

#[test]
fn where_the_steps_would_be_wrong_the_review_says_why() {
    if *VERSION < 120000 {
        return;
    }
    let database = database();
    database.sql("CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'");
    let mut client = database.launch().start().initialize("2025-06-18", json!({}));
    for (setup, reason) in [
        ("CREATE VIEW v AS SELECT id FROM t", "view public.v depends"),
        ("ALTER TABLE t ADD CONSTRAINT c CHECK (id > 0)", "constraint c on table public.t depends"),
        ("CREATE TABLE other () INHERITS (t)", "a parent or a child"),
        ("CREATE TABLE other (id int REFERENCES t) PARTITION BY LIST (id)", "involves a partitioned table"),
        ("CREATE INDEX i ON t ((id + 1))", "the index i "),
        ("CREATE INDEX i ON t (id) WHERE id > 5", "the index i "),
        ("CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch()", "would fire g"),
        ("GRANT SELECT (id) ON t TO PUBLIC", "privileges"),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey", "need a primary key"),
        ("CREATE PUBLICATION p FOR TABLE t", "subscribers of p"),
    ] {
        database.sql(&format!("DROP TABLE IF EXISTS t, other CASCADE; CREATE TABLE t (id int PRIMARY KEY); {setup}"));
        let entry = review(&mut client, "t", "id");
        assert!(entry["safer"].is_null() && entry["warning"].to_string().contains(reason), "{setup}: {entry}");
    }
}
