//! Follows all of a diagnosis's advice at once, and checks that nothing broke and nothing is left to advise.

use crate::diagnosis::{finding, findings};
use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Cluster, Database, VERSION, database};
use crate::support::eventually;
use serde_json::json;

/// A test cannot wait for a week, so this database's clock of statistics is replaced.
const AGE_STATISTICS: &str = "CREATE OR REPLACE FUNCTION pg_catalog.pg_stat_get_db_stat_reset_time(oid) \
    RETURNS timestamptz LANGUAGE sql STABLE AS $$ SELECT now() - interval '8 days' $$";

/// Returns the findings' texts.
#[track_caller]
fn follow_all(database: &Database, client: &mut Client, topic: &str) -> String {
    let found = findings(client, topic);
    let fixes: Vec<&str> = found.iter().map(|each| each["fix"].as_str().unwrap()).collect();
    database.sql(&fixes.join("\n"));
    assert_like!(json!(findings(client, topic)), []);
    found.iter().map(|each| each["finding"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

fn indexes_of(database: &Database, table: &str) -> String {
    database.sql(&format!(
        "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
         WHERE indrelid = '{table}'::regclass"
    ))
}

#[track_caller]
fn assert_refused(database: &Database, sql: &str) {
    let output = database.psql().args(["-c", sql]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("violates"), "{sql}: {output:?}");
}

#[test]
fn dropping_every_advised_index_keeps_rules_and_plans() {
    let database = database();
    database.sql(
        "CREATE TABLE maker (id int PRIMARY KEY); INSERT INTO maker VALUES (1);
         CREATE TABLE toy (id int PRIMARY KEY, maker int REFERENCES maker, seller int REFERENCES maker, owner int REFERENCES maker,
                           a int, b int, c int, d int, code int NOT NULL, tag int, late int UNIQUE DEFERRABLE INITIALLY DEFERRED, half int);
         INSERT INTO toy SELECT g, 1, NULL, NULL, g, g, g, 1, g, g, g, g FROM generate_series(1, 3000) g;
         CREATE INDEX twin ON toy (id); CREATE INDEX a_idle ON toy (a); CREATE INDEX a_busy ON toy (a);
         CREATE INDEX b_busy ON toy (b); CREATE INDEX c_short ON toy (c); CREATE INDEX c_long ON toy (c, d);
         CREATE INDEX plus ON toy ((a + 1)); CREATE INDEX by_seller ON toy (seller) WHERE seller IS NOT NULL;
         CREATE INDEX no_owner ON toy (owner) WHERE owner IS NULL;
         CREATE UNIQUE INDEX code_first ON toy (code); CREATE UNIQUE INDEX code_identity ON toy (code);
         ALTER TABLE toy REPLICA IDENTITY USING INDEX code_identity;
         CREATE UNIQUE INDEX tag_referred ON toy (tag); CREATE TABLE label (tag int REFERENCES toy (tag));
         ALTER TABLE toy ADD CONSTRAINT tag_key UNIQUE (tag); CREATE UNIQUE INDEX late_now ON toy (late);
         CREATE UNIQUE INDEX half_built ON toy (half); UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'half_built'::regclass;
         CREATE INDEX ON label (tag); CREATE INDEX ON label (tag); ANALYZE",
    );
    let workload =
        ["a = 5", "b = 5", "c = 5 AND d = 1", "id = 5"].map(|test| format!("SELECT * FROM toy WHERE {test}"));
    for query in &workload {
        database.sql(query);
    }
    let scanned = "SELECT count(*) FROM pg_stat_user_indexes WHERE relname = 'toy' AND idx_scan > 0 AND indexrelname ~ '^([abc]_|twin|toy_pkey)'";
    eventually("the scans are counted", || database.sql(scanned) == "4");
    database.sql("CREATE INDEX b_long ON toy (b, d)");
    let failed_build = database.psql().args(["-c", "CREATE UNIQUE INDEX CONCURRENTLY broken ON toy (d)"]).output();
    let complaint = String::from_utf8(failed_build.unwrap().stderr).unwrap();
    assert!(complaint.contains("could not create unique index"), "{complaint}");
    let mut client = database.launch().start();

    let young = client.call("pg_diagnose", json!({"topic": "indexes"}));
    assert_like!(young, {"not_checked": ["~hour(s) old, less than a week"]});
    assert!(!young["findings"].to_string().contains("unused"), "{young}");

    database.sql(AGE_STATISTICS);
    let advice = follow_all(&database, &mut client, "indexes");
    for words in [
        "broken is invalid",
        "twin is a duplicate",
        "plus is unused in 8 days",
        "b_long is unused",
        "toy (maker)",
        "toy (owner)",
    ] {
        assert!(advice.contains(words), "{words}: {advice}");
    }
    assert!(!advice.contains("seller") && !advice.contains("label"), "{advice}");
    let left = indexes_of(&database, "toy");
    for name in ["b_busy", "by_seller", "code_identity", "half_built", "late_now", "tag_key", "tag_referred"] {
        assert!(left.contains(name), "{name}: {left}");
    }
    for query in &workload {
        assert!(database.sql(&format!("EXPLAIN {query}")).contains("Index Scan"), "{query}: {left}");
    }
    for column in ["id", "code", "tag", "half"] {
        assert_refused(&database, &format!("UPDATE toy SET {column} = 1 WHERE id = 2"));
    }
    assert_refused(&database, "BEGIN; UPDATE toy SET late = 1 WHERE id = 2; ROLLBACK");
    assert_refused(&database, "INSERT INTO label VALUES (-1)");
    if *VERSION >= 100000 {
        database.sql("CREATE PUBLICATION everything FOR TABLE toy; UPDATE toy SET d = 2 WHERE id = 1");
    }
    if *VERSION >= 150000 {
        database.sql("CREATE UNIQUE INDEX one_null ON toy (tag) NULLS NOT DISTINCT");
        assert_like!(json!(findings(&mut client, "indexes")), []);
    }
}

#[test]
fn partitions_keep_the_indexes_that_their_parent_needs() {
    if *VERSION < 110000 {
        return;
    }
    let database = database();
    database.sql(
        "CREATE TABLE maker (id int PRIMARY KEY); INSERT INTO maker VALUES (1);
         CREATE TABLE log (day int NOT NULL, maker int REFERENCES maker) PARTITION BY RANGE (day);
         CREATE TABLE log1 PARTITION OF log FOR VALUES FROM (0) TO (2000); CREATE TABLE log2 PARTITION OF log DEFAULT;
         INSERT INTO log SELECT g, 1 FROM generate_series(1, 4000) g;
         CREATE UNIQUE INDEX older ON log (day); CREATE UNIQUE INDEX newer ON log (day);
         ALTER TABLE log1 REPLICA IDENTITY USING INDEX log1_day_idx1;
         CREATE INDEX unfinished ON ONLY log (maker, day); CREATE INDEX first_part ON log1 (maker, day); ANALYZE",
    );
    database.sql(AGE_STATISTICS);
    let mut client = database.launch().start();
    assert_like!(json!(findings(&mut client, "indexes")), [{"finding": "~Unindexed foreign key public.log (maker)"}]);
    database.sql(
        "CREATE INDEX second_part ON log2 (maker, day);
         ALTER INDEX unfinished ATTACH PARTITION first_part; ALTER INDEX unfinished ATTACH PARTITION second_part",
    );
    follow_all(&database, &mut client, "indexes");
    assert_eq!(indexes_of(&database, "log1"), "first_part log1_day_idx1");
}

#[test]
fn an_exhausted_key_is_widened_with_all_that_refer_to_it() {
    if *VERSION < 110000 {
        return;
    }
    let database = database();
    database.sql(
        "CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (a int PRIMARY KEY REFERENCES a);
         CREATE TABLE c (day int, b int REFERENCES b) PARTITION BY LIST (day); CREATE TABLE c1 PARTITION OF c DEFAULT;
         CREATE TABLE wide (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE TABLE narrow (wide int REFERENCES wide);
         SELECT setval('a_id_seq', 2147483647), setval('wide_id_seq', 2147483647)",
    );
    let mut client = database.launch().start();
    follow_all(&database, &mut client, "sequences");
    database.sql(
        "INSERT INTO a DEFAULT VALUES; INSERT INTO b TABLE a; INSERT INTO c SELECT 1, a FROM b;
         INSERT INTO wide DEFAULT VALUES; INSERT INTO narrow TABLE wide",
    );
    assert_refused(&database, "INSERT INTO c VALUES (1, 7)");

    database.sql("CREATE TABLE d (id serial PRIMARY KEY, up int REFERENCES d); CREATE VIEW shown AS TABLE d; SELECT setval('d_id_seq', 2000000000)");
    assert_like!(json!(findings(&mut client, "sequences")), [{"fix": "~-- view public.shown must be rebuilt", "note": "~pg_migrate"}]);
}

#[test]
fn wanted_free_space_and_tiny_tables_are_no_findings() {
    let database = database();
    database.sql(
        "CREATE TABLE roomy WITH (fillfactor = 25) AS SELECT g, repeat('x', 200) FROM generate_series(1, 8000) g; ANALYZE roomy;
         CREATE TABLE queue AS SELECT generate_series(1, 2000) g; DELETE FROM queue",
    );
    eventually("the deletes are counted", || {
        database.sql("SELECT pg_stat_get_dead_tuples('queue'::regclass)") == "2000"
    });
    let mut client = database.launch().start();
    assert_like!(json!(findings(&mut client, "storage")), []);
    assert!(!json!(findings(&mut client, "vacuum")).to_string().contains("queue"));
}

#[test]
fn the_top_queries_are_the_users_and_reserved_connections_count() {
    let reserved = if *VERSION >= 160000 { "reserved_connections = 16" } else { "" };
    let cluster = Cluster::start(&format!("max_connections = 20\n{reserved}"));
    let database = cluster.postgres();
    if *VERSION >= 160000 {
        let found = finding(&mut database.launch().start(), "activity", "of 1 connections are in use");
        assert_like!(found, {"fix": "~max_connections = 40"});
    }
    if !database.try_extension("pg_stat_statements") {
        return;
    }
    cluster.configure("shared_preload_libraries = 'pg_stat_statements'");
    cluster.control("restart");
    database.sql("CREATE TABLE item (id serial, name text); SELECT row_to_json(r) FROM (SELECT id FROM item\n) r");
    database.sql(&"SELECT pg_sleep(0.003), count(*) FROM item;".repeat(100));
    let mut client = database.launch().start();
    client.query("SELECT name FROM item");
    client.execute("INSERT INTO item (name) VALUES ('a')");
    for tool in ["pg_diagnose", "pg_health", "pg_schema", "pg_list_tables"] {
        client.call(tool, json!({}));
    }
    let result = client.call("pg_diagnose", json!({"topic": "queries"}));
    assert_like!(result, {
        "findings": [{"finding": "~of all statements' time, over 100 calls"}],
        "top_by_total_time": ["...", {"query": "SELECT name FROM item"}, {"query": "~row_to_json(r) FROM (SELECT id"}],
    });
    for statement in result["top_by_total_time"].as_array().unwrap() {
        assert!(statement["query"].as_str().unwrap().contains("item"), "{result}");
    }
}
