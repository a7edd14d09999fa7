//! Index advice from pg_stat_statements.

use crate::pattern::assert_like;
use crate::support::cluster::{Cluster, VERSION, driver};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

#[test]
fn one_index_serves_several_statements_and_no_write_is_run() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    let advise = || database.launch().start().call("pg_advise_indexes", json!({}));
    assert!(advise().to_string().contains(if *VERSION < 120000 { "PostgreSQL 12" } else { "pg_stat_statements" }));
    if *VERSION < 120000 || !database.try_extension("pg_stat_statements") {
        return;
    }
    assert!(advise().to_string().contains("shared_preload_libraries"));
    cluster.configure("shared_preload_libraries = 'pg_stat_statements'");
    cluster.control("restart");
    database.sql("CREATE TABLE visit AS SELECT n % 5000 AS who, n AS at, 0 AS hits FROM generate_series(1, 50000) n");
    database.sql("ANALYZE visit");
    let latest = "SELECT * FROM visit WHERE who = 7 ORDER BY at LIMIT 1";
    for sql in [latest, "UPDATE visit SET hits = hits + 1 WHERE who = 8", "CREATE TABLE gone (id int)"] {
        database.sql(sql);
    }
    database.sql("SELECT * FROM gone WHERE id = 1");
    database.sql("DROP TABLE gone");

    let advice = advise();
    assert_like!(advice, {"indexes": [{"statements": 2, "verified": false, "rows_written": 10}], "note": "~Skipped"});
    let verified = database.try_extension("hypopg");
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let pooled = pooler.launch().start().call("pg_advise_indexes", json!({}));
    assert_like!(pooled, {"indexes": [{"statements": 2, "verified": verified}]});
    assert_eq!(database.sql("SELECT sum(hits) FROM visit"), "10");

    let mut client = database.launch().with("PG_LOCK_TIMEOUT=100ms").start();
    assert_like!(client.call("pg_describe_table", json!({"table": "visit", "values": true})), {"values": {"rows": 10000}});
    let queries = client.call("pg_diagnose", json!({"topic": "queries"})).to_string();
    assert!(queries.contains("visit") && !queries.contains("WITH sample"), "{queries}");
    let mut holder = driver(cluster.port, "postgres");
    holder.batch_execute("BEGIN; LOCK visit").unwrap();
    assert_like!(client.call("pg_advise_indexes", json!({})), {"sqlstate": "55P03"});
    drop(holder);

    database.sql(advice["indexes"][0]["create"].as_str().unwrap());
    assert!(database.sql(&format!("EXPLAIN {latest}")).contains("visit_who_at_idx"));
    assert_like!(advise(), {"indexes": []});
}
