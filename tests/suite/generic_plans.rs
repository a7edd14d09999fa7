//! Plans and advice for `$n` without values, the form that pg_stat_statements gives.

use crate::pattern::assert_like;
use crate::support::cluster::{VERSION, database, driver};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

const STATEMENTS: &[&str] = &[
    "SELECT * FROM event WHERE who = $1 LIMIT $2",
    "SELECT * FROM event WHERE who = $3; -- gaps",
    "SELECT * FROM event WHERE who = $1 AND at > now() - interval $2",
    "SELECT * FROM event WHERE who = $1 AND at > date $2 + INTERVAL $3 day AND at < timestamp with time zone $4",
    "SELECT extract($1 FROM at), at AT TIME ZONE $2, $3, concat($4, who) FROM event WHERE who = $5",
    "SELECT $1 + $2, $3 IS NULL, count($4) FROM event WHERE who = $5",
    "SELECT CASE WHEN who BETWEEN $1 AND $2 THEN $3 ELSE $4 END FROM event WHERE who IN ($5, $6)",
    "UPDATE event SET at = $1 WHERE who = $2",
];

#[test]
fn placeholders_without_values_get_a_generic_plan_and_leave_nothing() {
    let database = database();
    database.sql("CREATE TABLE event AS SELECT g AS who, now() AS at FROM generate_series(1, 20000) g; ANALYZE event");
    if *VERSION < 120000 {
        let refusal = database.launch().start().call("pg_explain", json!({"sql": STATEMENTS[0]}));
        return assert_like!(refusal, {"kind": "arguments", "error": "~needs PostgreSQL 12"});
    }
    database.sql(
        "CREATE TABLE log (k int) PARTITION BY LIST (k); CREATE TABLE log_a PARTITION OF log FOR VALUES IN (1);
                  CREATE TABLE log_b PARTITION OF log FOR VALUES IN (2)",
    );
    let has_hypopg = database.try_extension("hypopg");
    let pooler = PgBouncer::start(&database, "pool_size=1");
    for mut client in [database.launch().start(), pooler.launch().start()] {
        for sql in STATEMENTS {
            let advice = client.call("pg_advise_indexes", json!({"sql": sql}));
            assert_like!(advice, {"generic": true, "indexes": [{"create": "~event (who", "verified": has_hypopg}]});
            assert_like!(client.call("pg_explain", json!({"sql": sql, "format": "text"})), {"generic": true, "plan": "~$"});
        }
        let partitioned = client.call("pg_explain", json!({"sql": "SELECT * FROM log WHERE k = $1"}));
        assert_like!(partitioned, {"plan": [{"Plan": {"Plans": [{"Relation Name": "log_a"}, {"Relation Name": "log_b"}]}}]});
        assert_like!(client.call("pg_explain", json!({"sql": STATEMENTS[0], "analyze": true})), {"kind": "arguments", "error": "~needs a value"});
        assert_like!(client.call("pg_explain", json!({"sql": "SELECT $99999999999"})), {"kind": "arguments"});
        assert_like!(client.call("pg_explain", json!({"sql": "SELECT nothing, $1"})), {"sqlstate": "42703"});
        // This one fails in the planner, when the statement is already prepared.
        assert_like!(client.call("pg_explain", json!({"sql": "SELECT 1 / 0, $1"})), {"sqlstate": "22012"});
        assert_eq!(client.value("SELECT count(*) FROM pg_prepared_statements WHERE from_sql"), 0);
    }
    let leftovers =
        "SELECT 1 FROM pg_prepared_statements UNION ALL SELECT 1 WHERE current_setting('plan_cache_mode') <> 'auto'";
    let messages = driver(pooler.port, "postgres").simple_query(leftovers).unwrap();
    assert!(!messages.iter().any(|message| matches!(message, postgres::SimpleQueryMessage::Row(_))));
}

#[test]
fn a_plan_is_made_under_the_given_role_and_settings() {
    let database = database();
    let role = format!("planner_{}", database.name);
    database.sql(&format!(
        "CREATE ROLE {role}; CREATE TABLE note (id int PRIMARY KEY, tenant int); GRANT SELECT ON note TO {role};
         ALTER TABLE note ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON note USING (tenant = 7)"
    ));
    let mut client = database.launch().start();
    for value in if *VERSION >= 120000 { &["1", "$1"][..] } else { &["1"] } {
        let sql = format!("SELECT * FROM note WHERE id = {value}");
        let settings = ["enable_indexscan=off", "enable_bitmapscan=off"];
        let result = client.call("pg_explain", json!({"sql": sql, "role": role, "settings": settings}));
        assert_like!(result, {"plan": [{"Plan": {"Node Type": "Seq Scan", "Filter": "~tenant = 7"}}]});
    }
}
