//! Keeping old rows does not change the write. `tests/cases/undo_observed.cases` has the cases that need only SQL.

use crate::pattern::assert_like;
use crate::support::client::content;
use crate::support::cluster::{SHARED, VERSION, database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

#[test]
fn the_servers_log_has_each_statement_as_it_was_written() {
    let database = database();
    database.sql(&format!(
        "CREATE TABLE logged_item (id int PRIMARY KEY, n int); ALTER DATABASE {} SET log_statement = mod",
        database.name
    ));
    let mut client = database.launch().start();
    for sql in [
        "INSERT INTO logged_item VALUES (1, 1)",
        "UPDATE logged_item SET n = 2 WHERE id = 1",
        "DELETE FROM logged_item WHERE id = 1",
    ] {
        assert_like!(client.execute(sql), {"undo": "~"});
        let is_logged = |line: &str| line.contains("LOG:") && line.trim_end().ends_with(&format!(": {sql}"));
        assert_eq!(SHARED.log().lines().filter(|line| is_logged(line)).count(), 1, "{sql}");
    }
}

#[test]
fn a_byte_that_is_not_utf8_in_another_column_does_not_fail_the_write() {
    let database = SHARED.database("ENCODING 'SQL_ASCII'");
    database
        .sql(r"CREATE TABLE item (id int PRIMARY KEY, n int, label text); INSERT INTO item VALUES (1, 0, E'caf\351')");
    let mut client = database.launch().start();
    for sql in ["UPDATE item SET n = 1", "DELETE FROM item"] {
        let before = database.sql("SELECT n, md5(label) FROM item");
        let result = client.execute(sql);
        assert_like!(result, {"committed": true, "rows_affected": 1});
        if result.get("undo_unavailable").is_none() {
            assert_like!(client.call("pg_undo", json!({"id": result["undo"]})), {"committed": true});
            assert_eq!(database.sql("SELECT n, md5(label) FROM item"), before, "{sql}");
        }
    }
}

#[test]
fn after_waiting_for_another_writer_the_old_row_is_the_one_that_it_left() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 0), (2, 0)");
    let (mut client, mut other) = (database.launch().start(), driver(database.cluster.port, &database.name));
    for sql in ["UPDATE item SET n = n + 1", "DELETE FROM item"] {
        other.batch_execute("UPDATE item SET n = 0").unwrap();
        other.batch_execute("BEGIN; UPDATE item SET n = 70 WHERE id = 2").unwrap();
        client.begin_call("pg_execute", json!({"sql": sql}));
        eventually("the write waits", || database.sessions("pid IN (SELECT pid FROM pg_locks WHERE NOT granted)") == 1);
        other.batch_execute("COMMIT").unwrap();
        let result = content(&client.receive());
        assert_like!(result, {"committed": true, "rows_affected": 2});
        if *VERSION >= 100000 || result.get("undo").is_some() {
            assert_like!(result, {"undo": "~"});
            assert_like!(client.call("pg_undo", json!({})), {"committed": true});
            assert_eq!(database.sql("SELECT string_agg(n::text, ' ' ORDER BY id) FROM item"), "0 70", "{sql}");
        }
    }
}

#[test]
fn another_sessions_open_changes_are_not_taken_for_ours() {
    let database = database();
    database.sql(
        "CREATE TABLE job (id int PRIMARY KEY, state text DEFAULT 'new'); INSERT INTO job SELECT generate_series(1, 6)",
    );
    let (mut client, mut other) = (database.launch().start(), driver(database.cluster.port, &database.name));
    other
        .batch_execute("BEGIN; UPDATE job SET state = 'theirs' WHERE id = 1; DELETE FROM job WHERE id = 2; INSERT INTO job VALUES (7)")
        .unwrap();
    let claim =
        "UPDATE job SET state = 'run' WHERE id IN (SELECT id FROM job ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED)";
    assert_like!(client.execute(claim), {"rows_affected": 2, "undo": "~"});
    other.batch_execute("COMMIT").unwrap();
    assert_like!(client.call("pg_undo", json!({})), {"tables": [{"updated": 2, "inserted": "!", "deleted": "!"}]});
    assert_eq!(
        database.sql("SELECT string_agg(id || state, ' ' ORDER BY id) FROM job"),
        "1theirs 3new 4new 5new 6new 7new"
    );
}

#[test]
fn a_role_with_one_connection_still_writes() {
    let database = database();
    let role = super::application::ordinary_role(&database);
    database.sql(&format!(
        "CREATE TABLE item AS SELECT generate_series(1, 100) id; GRANT ALL ON item TO {role}; ALTER ROLE {role} CONNECTION LIMIT 1"
    ));
    let mut client = database.launch().env("PG_USERNAME", &role).start().initialize("2025-11-25", json!({}));
    assert_like!(client.execute("DELETE FROM item WHERE id <= 10"), {"committed": true, "undo_unavailable": "~"});
    assert_like!(client.execute("DELETE FROM item WHERE id > 89"), {"kind": "needs_confirmation", "undo_unavailable": "~"});
}

/// The wait for a second connection, which never comes here, is longer than the server lets a transaction stand idle.
#[test]
fn a_short_limit_on_idle_transactions_does_not_end_a_write_whose_rows_are_being_kept() {
    let database = database();
    database.sql("CREATE TABLE item AS SELECT generate_series(1, 5) AS id");
    if *VERSION >= 90600 {
        database.sql(&format!("ALTER DATABASE {} SET idle_in_transaction_session_timeout = 950", database.name));
    }
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let result = pooler.launch().start().execute("DELETE FROM item WHERE id = 1");
    assert_like!(result, {"rows_affected": 1, "undo_unavailable": "~second connection"});
    assert_eq!(database.sql("SELECT count(*) FROM item"), "4");
}
