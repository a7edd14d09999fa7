//! `pg_compare {table}` between databases and servers. `row_compare.cases` has what one database can show.

use super::{two_servers, url};
use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::cluster::{Cluster, Database, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};

const VALUES: &str = "
    CREATE TABLE t (id text PRIMARY KEY, f float8, r float4, fs float8[], p point, at timestamptz, day date,
                    span interval, bytes bytea, doc json, card text);
    INSERT INTO t SELECT chr(65 + g % 2 * 32) || convert_from('\\xc3a9', 'UTF8') || g,
        g / 10.0, g / 7.0, ARRAY[g / 10.0], point(0.1, g), '2024-03-04 05:06+00', '2024-03-04', '1 day 2 hours',
        '\\x00ff', '{}', 'c' || g FROM generate_series(1, 300) g;
    INSERT INTO t (id, f) VALUES ('nan', 'NaN')";
const OTHER_HABITS: [&str; 5] = [
    "TimeZone = 'Asia/Tokyo'",
    "DateStyle = 'SQL, DMY'",
    "IntervalStyle = iso_8601",
    "bytea_output = escape",
    "extra_float_digits = -3",
];

fn url_of(database: &Database) -> String {
    url("postgres", database.cluster.port, &database.name)
}

fn between_servers() -> Value {
    json!({"server": "a", "other_server": "b", "table": "t"})
}

fn only_a_real_change_is_found(this: &Database, other: &Database) {
    this.sql(VALUES);
    other.sql(VALUES);
    for habit in OTHER_HABITS {
        other.sql(&format!("ALTER DATABASE {} SET {habit}", other.name));
    }
    let mut client = two_servers(url_of(this), url_of(other)).start();
    assert_like!(client.call("pg_compare", between_servers()), {
        "row_counts": [301, 301], "only_in_this": {"count": 0}, "only_in_other": {"count": 0}, "differing": {"count": 0}
    });
    other.sql("UPDATE t SET f = 0.30000000000000004 WHERE card = 'c3'");
    assert_like!(client.call("pg_compare", between_servers()), {"differing": {"count": 1, "examples": [
        {"key": {"id": "aé3"}, "columns": {"fs": "!", "at": "!"}}
    ]}});
}

#[test]
fn encodings_and_settings_make_no_difference() {
    let this = database();
    only_a_real_change_is_found(
        &this,
        &this.cluster.database("TEMPLATE template0 ENCODING 'LATIN1' LC_COLLATE 'C' LC_CTYPE 'C'"),
    );
}

#[test]
#[ignore = "needs PostgreSQL 12 and 18; .ci/run runs it"]
fn versions_make_no_difference() {
    for bin in std::env::split_paths(&std::env::var("PG_TEST_OTHER_BINS").unwrap()) {
        only_a_real_change_is_found(&database(), &Cluster::start_version(bin, "").database(""));
    }
}

#[test]
fn a_mask_of_either_server_hides_both_values() {
    let (this, other) = (database(), database());
    this.sql("CREATE TABLE t (id int PRIMARY KEY, remark text); INSERT INTO t VALUES (1, 'one')");
    other.sql("CREATE TABLE t (id int PRIMARY KEY, remark text); INSERT INTO t VALUES (1, 'two')");
    for setting in ["PG_MASK__A", "PG_MASK__B"] {
        let mut client = two_servers(url_of(&this), url_of(&other)).env(setting, "t.remark,t.id").start();
        assert_like!(client.call("pg_compare", between_servers()), {"differing": {"examples": [
            {"key": {"id": "[masked]"}, "columns": {"remark": ["[masked]", "[masked]"]}}
        ]}});
    }
}

#[test]
fn each_side_has_one_snapshot_behind_a_pooler_of_one_backend() {
    let (this, other) = (database(), database());
    this.sql("CREATE VIEW t AS SELECT current_setting('transaction_isolation') AS level; CREATE SCHEMA s");
    this.sql("CREATE TABLE s.t AS SELECT 'repeatable read'::text AS level UNION SELECT 'more'");
    other.sql("CREATE VIEW t AS SELECT current_setting('transaction_isolation') AS level WHERE false");
    let poolers = [&this, &other].map(|database| PgBouncer::start(database, "pool_size=1"));
    let [this_url, other_url] = poolers.each_ref().map(|pooler| url("postgres", pooler.port, "postgres"));
    let mut client = two_servers(this_url, other_url).start();
    for (server, other_server, side) in [("a", "b", "only_in_this"), ("b", "a", "only_in_other")] {
        let result = client.call("pg_compare", json!({"server": server, "other_server": other_server, "table": "t"}));
        assert_like!(result[side].clone(), {"examples": [{"row": {"level": "repeatable read"}}]});
    }
    assert_like!(client.call("pg_compare", json!({"server": "a", "table": "t", "other_schema": "s"})), {
        "only_in_this": {"count": 0}, "only_in_other": {"count": 1}
    });
}

#[test]
fn both_audit_files_have_the_call_and_a_slow_side_is_named() {
    let (this, other, audits) = (database(), database(), [AuditFile::new(), AuditFile::new()]);
    this.sql("CREATE VIEW t AS SELECT 1 AS n");
    other.sql("CREATE VIEW t AS SELECT 1 AS n");
    let launch = two_servers(url_of(&this), url_of(&other)).env("PG_URL", url_of(&this));
    let mut client = launch.env("PG_AUDIT_FILE__A", audits[0].path()).env("PG_AUDIT_FILE__B", audits[1].path()).start();
    client.call("pg_compare", between_servers());
    for audit in &audits {
        assert_like!(audit.last_with_outcome(&mut client, "done"), {"tool": "pg_compare"});
    }
    other.sql("CREATE OR REPLACE VIEW t AS SELECT 1 AS n FROM pg_sleep(600)");
    let mut client = two_servers(url_of(&this), url_of(&other)).env("PG_STATEMENT_TIMEOUT__B", "1s").start();
    assert_like!(client.call("pg_compare", between_servers()), {"kind": "timeout", "side": "~b/", "hint": "~Each scan"});
}
