//! What `pg_find` costs, and how it goes on past a table that it cannot read. `find.cases` has what it finds.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::cluster::database;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::json;

const TABLES: &str =
    "CREATE TABLE a AS SELECT 'zed'::text AS who; CREATE TABLE b AS TABLE a; CREATE TABLE c AS TABLE a";

#[test]
fn five_hundred_tables_take_at_most_thirty_round_trips_and_a_short_reply() {
    let database = database();
    database.sql(
        "DO $$ BEGIN FOR n IN 1..500 LOOP
           EXECUTE format('CREATE TABLE t%s AS SELECT 1 AS id, %L::varchar(40) AS email', n, n || '@example.com');
         END LOOP; END $$",
    );
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    for value in ["499@example.com", "example"] {
        let trips = relay.round_trips(&mut client, "pg_find", &json!({"value": value}));
        assert!(trips <= 30, "{value}: {trips}");
    }
    let result = client.call("pg_find", json!({"value": "499@example.com"}));
    assert_like!(result, {"found": [{"table": "t499"}], "tables_searched": 500});
    assert!(result.to_string().len() < 2000);
}

#[test]
fn a_locked_table_costs_only_itself_also_through_a_pooler() {
    let database = database();
    database.sql(TABLES);
    let pooler = PgBouncer::start(&database, "");
    let _holder = database.hold("BEGIN; LOCK b", "state = 'idle in transaction' AND query LIKE '%LOCK b%'");
    for launch in [database.launch(), pooler.launch()] {
        let result = launch.start().call("pg_find", json!({"value": "zed"}));
        assert_like!(result, {"found": [{"table": "a"}, {"table": "c"}], "not_searched": {"locked": ["b"]}});
    }
}

#[test]
fn a_slow_table_costs_only_itself() {
    let database = database();
    database.sql(TABLES);
    database.sql(
        "CREATE ROLE slow_finder; GRANT SELECT ON a, b, c TO slow_finder; ALTER TABLE b ENABLE ROW LEVEL SECURITY;
         CREATE POLICY slow ON b USING (pg_sleep(600) IS NULL)",
    );
    let mut client = database.launch().env("PG_STATEMENT_TIMEOUT", "4s").start();
    let result = client.call("pg_find", json!({"value": "zed", "role": "slow_finder"}));
    assert_like!(result, {"found": [{"table": "a"}, {"table": "c"}], "not_searched": {"no_time": ["b"]}});
}

#[test]
fn the_value_stays_out_of_the_audit_file() {
    let (database, audit) = (database(), AuditFile::new());
    database.sql(TABLES);
    let mut client = database.launch().env("PG_AUDIT_FILE", audit.path()).start();
    assert_like!(client.call("pg_find", json!({"value": "zed"})), {"tables_searched": 3});
    assert_like!(audit.last_with_outcome(&mut client, "done"), {"tool": "pg_find"});
    assert!(!audit.text().contains("zed"));
}

#[test]
fn letter_case_is_ignored_in_any_encoding_and_in_citext() {
    let cluster = database().cluster;
    for encoding in ["UTF8", "LATIN1", "SQL_ASCII"] {
        let database =
            cluster.database(&format!("TEMPLATE template0 ENCODING '{encoding}' LC_COLLATE 'C' LC_CTYPE 'C'"));
        let text = if database.try_extension("citext") { "citext" } else { "text" };
        database.sql(&format!(
            r"SET client_encoding = 'UTF8'; CREATE TABLE a AS SELECT 'Zoé'::{text} AS who, 'zo\u00c9 \ud83d\ude00'::text AS raw"
        ));
        let mut client = database.launch().start();
        assert_like!(client.call("pg_find", json!({"value": "ZOÉ"})), {"found": [{"column": "who"}, {"column": "raw"}]});
        assert_like!(client.call("pg_find", json!({"value": "😀"})), {"found": [{"column": "raw"}]});
    }
}
