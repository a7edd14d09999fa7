//! The tools that walk the catalog take few locks and few round trips, and do with what the role may see.

use crate::pattern::assert_like;
use crate::support::cluster::{Cluster, VERSION, database, driver};
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::json;

#[test]
fn no_tool_needs_a_lock_for_each_sequence() {
    if *VERSION < 100000 {
        return;
    }
    let cluster = Cluster::start("max_connections = 8\nmax_locks_per_transaction = 10\nautovacuum_max_workers = 1");
    let database = cluster.postgres();
    let mut schema = String::new();
    for number in 0..4000 {
        schema += &format!("CREATE SEQUENCE s{number} MAXVALUE 100;");
    }
    database.sql(&(schema + "SELECT setval('s3999', 99)"));
    let all_at_once = "SELECT count(last_value) FROM pg_sequences";
    let refusal = database.psql().args(["-c", all_at_once]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("out of shared memory"), "{refusal:?}");
    // A lock table that has been full never shrinks, and leaves no memory for anything else.
    cluster.control("restart");

    let relay = Relay::start(cluster.port);
    let mut client = relay.launch(&database).start();
    let result = client.call("pg_diagnose", json!({}));
    assert_like!(result, {"findings": [{"finding": "~s3999 has used 98%"}, {"topic": "settings"}, {"topic": "settings"}], "not_checked": ["~pg_stat_statements"]});
    assert!(relay.round_trips(&mut client, "pg_diagnose", &json!({})) <= 5);
    for tool in ["pg_schema", "pg_list_tables", "pg_list_databases", "pg_health"] {
        assert_like!(client.call(tool, json!({})), {"error": "!"});
    }
}

#[test]
fn a_diagnosis_of_several_transactions_leaves_a_poolers_backend_as_it_was() {
    if *VERSION < 100000 {
        return;
    }
    let database = database();
    let mut schema = String::new();
    for number in 0..300 {
        schema += &format!("CREATE SEQUENCE s{number} MAXVALUE 100000;");
    }
    database.sql(&(schema + "SELECT setval('s299', 99000)"));
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let mut other = driver(pooler.port, "postgres");
    other.batch_execute("PREPARE theirs AS SELECT 1; SELECT pg_advisory_lock(7); SET lock_timeout = '7s'").unwrap();
    // The pooler itself sets application_name for each client that gave one.
    let state = "SELECT concat_ws(' ', pg_backend_pid(), ARRAY(SELECT name FROM pg_prepared_statements),
        ARRAY(SELECT name || setting FROM pg_settings WHERE name <> 'application_name' ORDER BY 1),
        ARRAY(SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
    let before: String = other.query_typed_one(state, &[]).unwrap().get(0);
    let mut client = pooler.launch().start();
    for arguments in [json!({}), json!({"topic": "sequences"})] {
        let result = client.call("pg_diagnose", arguments);
        assert_like!(result, {"findings": ["...", {"finding": "~s299 has used 9"}]});
        assert!(!result.to_string().contains("our query failed"), "{result}");
        assert_eq!(other.query_typed_one(state, &[]).unwrap().get::<_, String>(0), before);
    }
}

#[test]
fn a_denied_view_costs_only_its_own_detail() {
    let database = database();
    let role = format!("{}_guest", database.name);
    database.sql(&format!(
        "CREATE ROLE {role} LOGIN; CREATE TABLE item AS SELECT generate_series(1, 2000) g;
         CREATE INDEX one ON item (g); CREATE INDEX two ON item (g);
         CREATE TABLE account AS SELECT text 'hush' AS api_key; GRANT SELECT ON account TO {role}"
    ));
    for (object, missing) in [
        ("pg_roles", "~pg_stat_statements"),
        ("pg_locks", "~locks: this role may not read pg_locks"),
        ("pg_stat_database", "~pg_stat_database"),
        ("pg_stat_activity", "~pg_stat_activity"),
        ("pg_replication_slots", "~pg_replication_slots"),
        ("FUNCTION pg_database_size(oid)", "~pg_locks"),
    ] {
        database.sql(&format!("REVOKE ALL ON {object} FROM PUBLIC"));
        let mut client = database.launch().env("PG_USERNAME", &role).start();
        let result = client.call("pg_diagnose", json!({}));
        assert_like!(result, {"findings": ["...", {"finding": "~two is a duplicate"}], "not_checked": ["...", missing]});
        assert!(!result.to_string().contains("our query failed"), "{result}");
        for tool in ["pg_health", "pg_list_databases", "pg_list_schemas", "pg_list_tables", "pg_schema"] {
            assert_like!(client.call(tool, json!({})), {"error": "!"});
        }
        assert_like!(client.query("SELECT upper(api_key) FROM account"), {"rows": [["[masked]"]]});
    }
    let check = database.launch().env("PG_USERNAME", &role).args(&["check"]).feed("");
    assert!(check.stdout.contains("may not read pg_roles"), "{}", check.stdout);
}
