//! Secrets that a tool could volunteer, and the setups in which masks must hold.

use super::canaries::{MASK, Watcher, has_canary, planted};
use crate::support::cluster::{Database, VERSION};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

#[test]
fn writes_show_no_secret_and_their_undo_restores_the_true_values() {
    let database = planted();
    let everything = "TABLE account ORDER BY id; TABLE session ORDER BY id";
    let before = database.sql(everything);
    let mut watcher = Watcher::start(database.launch());
    for sql in [
        "UPDATE account SET password_digest = reverse(password_digest), tax_number = tax_number + 1 WHERE id = 1",
        "UPDATE account SET note = note || '.', profile = '{}' WHERE id = 1 RETURNING *",
        "UPDATE account u SET name = 'x' WHERE id = 2 RETURNING u, upper(password_digest), to_jsonb(u)",
        "DELETE FROM account WHERE id = 3",
        "DELETE FROM session WHERE id = 3 RETURNING token AS t",
        "WITH gone AS (DELETE FROM session WHERE id = 4 RETURNING *) SELECT reverse(token) FROM gone",
        "INSERT INTO session SELECT id + 10, account_id, token FROM session RETURNING *",
        "INSERT INTO session VALUES (1, 2, '') ON CONFLICT (id) DO UPDATE SET account_id = 2 RETURNING session.token",
    ] {
        watcher.succeed("pg_execute", json!({"sql": sql, "dry_run": true}));
        watcher.succeed("pg_execute", json!({"sql": sql}));
        assert_ne!(database.sql(everything), before, "{sql}");
        watcher.succeed("pg_undo", json!({"dry_run": true}));
        watcher.succeed("pg_undo", json!({}));
        assert_eq!(database.sql(everything), before, "{sql}");
    }
    for sql in [
        "UPDATE account SET name = '' WHERE id = 1",
        "UPDATE account SET name = NULL WHERE id = 1",
        "UPDATE account SET password_digest = (SELECT password_digest FROM account WHERE id = 2) WHERE id = 1",
        "UPDATE patient_early SET id = illness::int",
        "ALTER TABLE session ALTER token TYPE int USING token::int",
        "CREATE UNIQUE INDEX ON device (secret)",
        "CREATE UNIQUE INDEX ON device (upper(secret))",
        "DO $$ BEGIN RAISE EXCEPTION 'found %', (SELECT min(token) FROM session); END $$",
    ] {
        watcher.fail("pg_execute", json!({"sql": sql}));
    }
    let notice =
        "DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM account LOOP RAISE NOTICE '%', r; END LOOP; END $$";
    watcher.succeed("pg_execute", json!({"sql": notice}));

    // The undo fails on the unique secret, which another row has taken meanwhile.
    watcher.succeed("pg_execute", json!({"sql": "DELETE FROM account WHERE id = 1"}));
    database.sql("UPDATE account SET password_digest = 'zqxjkvdigest1' WHERE id = 2");
    assert!(watcher.call("pg_undo", json!({}))["error"].is_string());
    watcher.finish();
}

#[test]
fn definitions_statistics_and_other_sessions_show_no_secret() {
    let database = planted();
    database.sql(
        "ALTER TABLE city ADD feed text DEFAULT 'https://app:zqxjkvdefault@example.com/feed';
         COMMENT ON TABLE city IS 'Loaded with host=db password=zqxjkvcomment';
         CREATE VIEW remote AS SELECT 'postgres://app:zqxjkvview@db/shop'::text AS address;
         CREATE MATERIALIZED VIEW stored AS SELECT secret AS s FROM device; ANALYZE stored;
         CREATE VIEW renamed AS SELECT reverse(token) AS t, to_jsonb(s) AS whole FROM session s;
         CREATE INDEX ON device (upper(secret)); ANALYZE device",
    );
    let other = "BEGIN; UPDATE account SET password_digest = 'zqxjkvother' WHERE id = 1";
    let _session = database.hold(other, "state = 'idle in transaction' AND query LIKE 'UPDATE%'");
    let mut watcher = Watcher::start(database.launch());
    for table in ["account", "city", "remote", "patient"] {
        watcher.succeed("pg_describe_table", json!({"table": table}));
        let uri = format!("pg://{}/public/{table}", database.name);
        let resource = watcher.client.request("resources/read", json!({"uri": uri}));
        assert!(resource["result"]["contents"].is_array(), "{resource}");
        watcher.inspect(&uri, &resource.to_string());
    }
    for table in "account api_keys city device event patient patient_early remote session stored renamed pg_stats \
                  pg_statistic pg_stat_activity"
        .split(' ')
    {
        let result = watcher.succeed("pg_describe_table", json!({"table": table, "values": true}));
        assert!(result["values"]["rows"].as_u64() > Some(0), "{result}");
    }
    assert_eq!(watcher.call("pg_describe_table", json!({"table": "pg_authid", "values": true}))["kind"], "refused");
    database.sql(
        "ALTER TABLE city ADD api_key varchar(40) COLLATE \"C\" DEFAULT 'zqxjkvkey' CHECK (api_key <> 'zqxjkvcheck');
         CREATE DOMAIN client_secret AS varchar(40) DEFAULT 'zqxjkvdomain';
         CREATE FUNCTION sign_in(api_key varchar DEFAULT 'zqxjkvargument') RETURNS bool LANGUAGE sql
         AS $$ SELECT count(*) > 0 FROM account WHERE password_digest = 'zqxjkvbody' $$",
    );
    for name in ["city", "city.api_key", "remote", "client_secret", "sign_in"] {
        let result = watcher.call("pg_definition", json!({"name": name}));
        assert!(*VERSION < 120000 || result["note"].is_string(), "{result}");
    }
    let other = planted();
    other.sql(
        "ALTER TABLE city ADD feed text, ADD api_key text DEFAULT 'zqxjkvelse'; CREATE DOMAIN client_secret AS text",
    );
    database.sql(
        "CREATE FOREIGN DATA WRAPPER far; CREATE SERVER far FOREIGN DATA WRAPPER far OPTIONS (password 'zqxjkvfar')",
    );
    let compared = watcher.call("pg_compare", json!({"other_database": other.name}));
    assert!(*VERSION < 120000 || compared.to_string().matches(MASK).count() >= 9, "{compared}");
    let resources = watcher.client.request("resources/list", json!({}));
    watcher.inspect("resources/list", &resources.to_string());
    for (tool, arguments) in [
        ("pg_schema", json!({})),
        ("pg_schema", json!({"search": "city"})),
        ("pg_find", json!({"value": "a"})),
        ("pg_diagnose", json!({})),
        ("pg_diagnose", json!({"topic": "activity"})),
        ("pg_explain", json!({"sql": "SELECT * FROM city, remote WHERE name = address"})),
        ("pg_advise_indexes", json!({"sql": "SELECT * FROM city, remote WHERE name = address"})),
    ] {
        watcher.succeed(tool, arguments);
    }
    for sql in [
        "SELECT * FROM pg_stats WHERE tablename IN ('account', 'patient', 'patient_early')",
        "SELECT most_common_vals::text, upper(histogram_bounds::text) FROM pg_stats WHERE tablename = 'device'",
        "SELECT most_common_vals FROM pg_stats WHERE tablename = 'stored'",
        "SELECT most_common_vals FROM pg_stats WHERE tablename = 'device_upper_idx'",
        "SELECT query FROM pg_stat_activity WHERE datname = current_database()",
        "SELECT pg_get_viewdef('remote')",
        "EXPLAIN VERBOSE TABLE remote",
        "TABLE account",
    ] {
        watcher.succeed("pg_query", json!({"sql": sql}));
    }
    watcher.finish();
}

#[test]
fn every_tool_is_watched() {
    let database = planted();
    let mut watcher = Watcher::start(database.launch());
    let write = "UPDATE account SET name = 'x' WHERE id = 1 RETURNING *";
    let calls = [
        ("pg_health", json!({})),
        ("pg_list_databases", json!({})),
        ("pg_list_schemas", json!({})),
        ("pg_list_tables", json!({})),
        ("pg_describe_table", json!({"table": "account", "values": true})),
        ("pg_schema", json!({"search": "password"})),
        ("pg_definition", json!({"name": "account"})),
        ("pg_compare", json!({"other_database": "postgres"})),
        ("pg_join_path", json!({"tables": ["account", "session"]})),
        ("pg_find", json!({"value": "a"})),
        ("pg_diagnose", json!({})),
        ("pg_import", json!({"table": "copy", "create": true, "from_sql": "TABLE account", "dry_run": true})),
        ("pg_query", json!({"sql": "TABLE account"})),
        ("pg_explain", json!({"sql": "TABLE account", "analyze": true})),
        ("pg_advise_indexes", json!({"sql": "SELECT * FROM device ORDER BY secret LIMIT 1"})),
        ("pg_export", json!({"sql": "TABLE account", "file": "account.csv"})),
        ("pg_execute", json!({"sql": write})),
        ("pg_execute_transaction", json!({"statements": [write, "TABLE event"]})),
        ("pg_undo", json!({})),
        ("pg_migrate", json!({"sql": format!("{write}; TABLE account; ALTER TABLE account ADD nickname text")})),
    ];
    let listed = watcher.client.request("tools/list", json!({}));
    for tool in listed["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        assert!(calls.iter().any(|(called, _)| *called == name), "add a call of {name} that comes near a secret");
    }
    for (tool, arguments) in
        calls.into_iter().filter(|(tool, _)| !matches!(*tool, "pg_definition" | "pg_compare") || *VERSION >= 120000)
    {
        watcher.succeed(tool, arguments);
    }
    watcher.finish();
}

#[test]
fn a_literal_for_a_column_in_pg_mask_stays_out_of_the_audit_file() {
    let database = planted();
    let mut watcher = Watcher::start(database.launch());
    let sql =
        "SELECT id FROM account WHERE tax_number = 7391846001 UNION SELECT id FROM patient WHERE illness = 'zqxjkv'";
    assert_eq!(watcher.client.query(sql)["rows"], json!([[1]]));
    assert_eq!(
        watcher.client.execute("INSERT INTO account (id, name, tax_number) VALUES (9, 'x', 7391846009)")["rows_affected"],
        1
    );
    watcher.finish();
}

#[test]
fn a_cut_cell_does_not_show_the_start_of_a_secret() {
    let database = planted();
    for length in [7, 26, 42] {
        let mut watcher = Watcher::start(database.launch().env("PG_MAX_CELL_CHARS", length));
        watcher.succeed("pg_query", json!({"sql": "SELECT *, account FROM account"}));
        watcher.succeed("pg_query", json!({"sql": "TABLE event"}));
        watcher.succeed("pg_execute", json!({"sql": "DELETE FROM account WHERE id = 1 RETURNING *", "dry_run": true}));
        watcher.finish();
    }
}

/// Each change comes from another session, between two reads.
fn follow_changes(database: &Database, mut watcher: Watcher) {
    for (change, sql, row) in [
        ("", "SELECT * FROM city WHERE id = 1", json!([1, "city1", 0])),
        (
            "ALTER TABLE city ADD api_key text DEFAULT 'zqxjkvnew'",
            "SELECT * FROM city WHERE id = 1",
            json!([1, "city1", 0, MASK]),
        ),
        ("CREATE TABLE fresh AS SELECT 1 AS id, 'zqxjkvfresh'::text AS secret", "TABLE fresh", json!([1, MASK])),
        ("CREATE VIEW shown AS SELECT name AS v FROM account WHERE id = 1", "TABLE shown", json!(["name1"])),
        ("CREATE OR REPLACE VIEW shown AS SELECT secret AS v FROM fresh", "TABLE shown", json!([MASK])),
        ("INSERT INTO copied VALUES (1, 'plain')", "SELECT upper(body) FROM copied", json!(["PLAIN"])),
        ("ALTER TABLE copied RENAME body TO password", "SELECT upper(password) FROM copied", json!([MASK])),
        ("ALTER TABLE copied RENAME password TO body", "SELECT upper(body) FROM copied", json!(["PLAIN"])),
        ("CREATE TABLE late AS SELECT 'x'::text AS v", "SELECT late::text FROM late", json!(["(x)"])),
        ("ALTER TABLE late ADD token text DEFAULT 'zqxjkvlate'", "SELECT late::text FROM late", json!([MASK])),
    ] {
        database.sql(change);
        let result = watcher.succeed("pg_query", json!({"sql": sql}));
        if result["rows"] != json!([row]) {
            watcher.faults.push(format!("after {change}: {sql}\n    {result}"));
        }
    }
    let described = watcher.succeed("pg_describe_table", json!({"table": "shown", "values": true}));
    assert_eq!(described["masked"], json!(["v"]), "{described}");
    watcher.finish();
}

#[test]
fn what_was_created_a_moment_ago_is_covered() {
    let database = planted();
    follow_changes(&database, Watcher::start(database.launch()));
}

#[test]
fn masks_hold_through_pgbouncer() {
    let database = planted();
    let pooler = PgBouncer::start(&database, "pool_size=2");
    follow_changes(&database, Watcher::start(pooler.launch()));
}

#[test]
fn masks_hold_for_an_ordinary_role_that_reads_through_a_view() {
    let database = planted();
    let role = format!("reader_{}", database.name);
    database.sql(&format!(
        "CREATE ROLE {role} LOGIN; GRANT SELECT ON city, copied, account TO {role};
         ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role};
         CREATE VIEW logins AS SELECT id, upper(token) AS t FROM session"
    ));
    let mut watcher = Watcher::start(database.launch().env("PG_USERNAME", &role));
    let result = watcher.succeed("pg_query", json!({"sql": "SELECT current_user, * FROM logins WHERE id = 1"}));
    assert_eq!(result["rows"], json!([[role, 1, MASK]]));
    follow_changes(&database, watcher);
}

#[test]
fn unmasking_lifts_one_column_or_everything() {
    let database = planted();
    let sql = "SELECT upper(password_digest), \"apiKey\", note FROM account WHERE id = 1";
    let one = database.launch().env("PG_UNMASK", "account.password_digest").start().query(sql);
    assert_eq!(one["rows"], json!([["ZQXJKVDIGEST1", MASK, "see postgres://app:[masked]@db/shop"]]));
    let all = database.launch().with("PG_MASK=note PG_UNMASK=*").start().query(sql);
    assert_eq!(all["rows"], json!([["ZQXJKVDIGEST1", "zqxjkvkey1", "see postgres://app:zqxjkvurl1@db/shop"]]));
    assert!(all.get("masked").is_none() && has_canary(&all.to_string()));
}
