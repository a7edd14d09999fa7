//! The undo file is a stored format. The sample is never edited: every later release must apply it.

use crate::pattern::assert_like;
use crate::support::cluster::database;
use serde_json::{Value, json};

#[test]
fn a_file_of_version_1_is_applied() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql(
        "CREATE TABLE item (id int PRIMARY KEY, code text UNIQUE, seen timestamptz);
         CREATE TABLE note (item int REFERENCES item ON DELETE SET NULL, body text);
         INSERT INTO item VALUES (1, 'b'), (2, 'a'); INSERT INTO note VALUES (NULL, '')",
    );
    let mut client = database.launch().env("PG_UNDO_DIR", directory.path().display()).start();
    let id = client.execute("INSERT INTO item VALUES (4, 'd')")["undo"].clone();

    // The sample takes the place of that write's file, with the numbers that tie it to this server.
    let path = directory.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let real: Value = serde_json::from_str(std::fs::read_to_string(&path).unwrap().lines().next().unwrap()).unwrap();
    let (header, rows) = include_str!("version_1.undo").split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    assert!(header.as_object().unwrap().keys().all(|member| !real[member].is_null()), "{real}");
    for member in ["database", "database_oid", "transaction"] {
        header[member] = real[member].clone();
    }
    for table in header["tables"].as_array_mut().unwrap() {
        let oid = database.sql(&format!("SELECT '{}'::regclass::oid", table["name"].as_str().unwrap()));
        table["oid"] = oid.parse::<u32>().unwrap().into();
    }
    std::fs::write(path, format!("{header}\n{rows}")).unwrap();

    assert_like!(client.call("pg_undo", json!({"id": id})), {
        "tables": [{"table": "public.item", "inserted": 1, "updated": 2, "deleted": 1}, {"table": "public.note", "updated": 1}],
        "left_in_place": [{"table": "public.log", "inserted": 4}],
        "left_different": "!"
    });
    let rows = database.sql("SELECT id, code, seen AT TIME ZONE 'UTC' FROM item ORDER BY id");
    assert_eq!(rows, "1|a|\n2|b|\n3|c \"é\"\\|2026-12-31 23:00:00");
    assert_eq!(database.sql("SELECT item, body = '' FROM note"), "3|t");
}
