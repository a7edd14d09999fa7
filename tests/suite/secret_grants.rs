//! The role that `check` proposes cannot read masked columns, and is told which it can.

use crate::support::cluster::database;
use serde_json::json;

#[test]
fn the_printed_grants_keep_a_role_from_masked_columns() {
    let database = database();
    database.sql(
        "CREATE TABLE \"Member\" (id int, \"full name\" text, api_key text); INSERT INTO \"Member\" VALUES (1, 'Ann', 'x');
         CREATE VIEW login AS SELECT id, api_key AS k FROM \"Member\"",
    );
    let report = database.launch().with("check").feed("").stdout;
    assert!(report.contains("public.\"Member\": api_key\n"), "{report}");
    database.sql(&report[report.find("CREATE ROLE").unwrap()..].replace("mcp_reader", "column_reader"));

    let mut client = database.launch().env("PG_USERNAME", "column_reader").start();
    assert_eq!(client.value("SELECT \"full name\" FROM \"Member\""), "Ann");
    let refused = client.call("pg_query", json!({"sql": "SELECT * FROM \"Member\""}));
    assert_eq!(refused["hint"], "Of public.\"Member\", this role may read only: id, \"full name\".");
    assert_eq!(client.call("pg_query", json!({"sql": "SELECT 1 FROM login WHERE k = 'x'"}))["sqlstate"], "42501");
}
