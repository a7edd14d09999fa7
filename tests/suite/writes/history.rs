//! Undos that have no directory to be kept in. `lasting` has those that do.

use crate::pattern::assert_like;
use crate::support::cluster::database;
use serde_json::json;

#[test]
fn earlier_writes_can_be_undone_while_the_process_lives() {
    let database = database();
    database.sql("CREATE TABLE item (id int PRIMARY KEY)");
    let mut client = database.launch().start();
    let ids: Vec<_> =
        (1..=20).map(|id| client.execute(&format!("INSERT INTO item VALUES ({id})"))["undo"].clone()).collect();
    for id in &ids {
        assert_like!(client.call("pg_undo", json!({"id": id, "dry_run": true})), {"tables": [{"deleted": 1}]});
    }
    assert_like!(client.call("pg_undo", json!({"id": ids[1]})), {"committed": true, "undone": ids[1]});
    assert_eq!(database.sql("SELECT count(*), count(*) FILTER (WHERE id = 2) FROM item"), "19|0");
    assert_like!(database.launch().start().call("pg_undo", json!({"id": ids[19]})), {"kind": "not_found"});
}

#[test]
fn old_rows_leave_no_file_even_when_the_process_is_killed() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item SELECT generate_series(1, 5000)");
    let mut client = database.launch().env("TMPDIR", directory.path().display()).start();
    assert_like!(client.execute("DELETE FROM item"), {"undo": "~", "undo_note": "~"});
    drop(client);
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn an_undo_goes_to_the_database_that_was_written() {
    let (first, second) = (database(), database());
    for database in [&first, &second] {
        database.sql("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    }
    let mut client = first.launch().start();
    client.call("pg_execute", json!({"sql": "UPDATE item SET id = 2", "database": second.name}));
    first.sql("UPDATE item SET id = 2");
    assert_like!(client.call("pg_undo", json!({})), {"committed": true});
    assert_eq!([first.sql("TABLE item"), second.sql("TABLE item")], ["2", "1"]);
}
