//! What masking by column costs, and that it holds in exports and through a pooler. `masks.cases` has the statements.

use crate::pattern::assert_like;
use crate::support::cluster::{Database, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::json;

fn accounts() -> Database<'static> {
    let database = database();
    database.sql(
        "CREATE TABLE account (id int PRIMARY KEY, name text, api_token text); CREATE TABLE post (title text);
         INSERT INTO account VALUES (1, 'ann', 'hush'), (2, 'bob', NULL); INSERT INTO post VALUES ('hello');
         CREATE VIEW renamed AS SELECT name, api_token AS t FROM account; CREATE MATERIALIZED VIEW titles AS TABLE post;
         CREATE FUNCTION leak() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT max(api_token) FROM account); END'",
    );
    database
}

#[test]
fn exports_are_masked_even_where_a_function_reads_the_secret() {
    let (database, directory) = (accounts(), tempfile::tempdir().unwrap());
    let mut client = database.launch().env("PG_EXPORT_DIR", directory.path().display()).start();
    for (file, sql, expected) in [
        ("view.csv", "TABLE renamed ORDER BY 1", "name,t\nann,[masked]\nbob,\n"),
        ("function.csv", "SELECT title, leak() AS t FROM post", "title,t\nhello,[masked]\n"),
        (
            "row.jsonl",
            "SELECT to_json(a) AS t FROM account a WHERE id = 1",
            concat!(r#"{"t":"{\"id\":1,\"name\":\"ann\",\"api_token\":\"[masked]\"}"}"#, "\n"),
        ),
    ] {
        assert_like!(client.call("pg_export", json!({"sql": sql, "file": file})), {"masked": ["t"], "warning": "~no backup"});
        assert_eq!(std::fs::read_to_string(directory.path().join(file)).unwrap(), expected);
    }
    assert!(client.request("tools/list", json!({})).to_string().contains("no backup"));
}

#[test]
fn masks_hold_through_a_pooler() {
    let database = accounts();
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let mut client = pooler.launch().start();
    assert_like!(client.query("TABLE renamed ORDER BY 1"), {"rows": [["ann", "[masked]"], ["bob", null]]});
    assert_like!(client.query("SELECT t::date FROM renamed"), {"error": "invalid input syntax for type date: [masked]"});
    let update = "UPDATE account SET name = 'al' WHERE id = 1 RETURNING upper(name), upper(api_token)";
    assert_like!(client.execute(update), {"rows": [["AL", "[masked]"]], "committed": true});
}
