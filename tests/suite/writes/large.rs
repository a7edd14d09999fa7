//! What an undo costs does not grow with what the write left alone.

use super::lasting::files;
use crate::pattern::assert_like;
use crate::support::cluster::{Database, VERSION, database};
use crate::support::eventually;
use serde_json::json;

/// Each row has a page to itself, so each table has 74 MB.
const BLOG: &str = "\
    BEGIN;
    CREATE TABLE post (id int PRIMARY KEY, comments int DEFAULT 1, title text, filler char(500) DEFAULT '') WITH (fillfactor = 10);
    CREATE TABLE comment (id int PRIMARY KEY, post int REFERENCES post ON DELETE CASCADE, filler char(500) DEFAULT '') WITH (fillfactor = 10);
    CREATE INDEX ON comment (post);
    INSERT INTO post SELECT generate_series(1, 9000); INSERT INTO comment SELECT id, id FROM post;
    CREATE FUNCTION count_comments() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP = 'INSERT' THEN UPDATE post SET comments = comments + 1 WHERE id = NEW.post;
        ELSE UPDATE post SET comments = comments - 1 WHERE id = OLD.post; END IF;
        RETURN NULL; END $$;
    CREATE TRIGGER count_comments AFTER INSERT OR DELETE ON comment FOR EACH ROW EXECUTE PROCEDURE count_comments();
    ANALYZE post; ANALYZE comment; COMMIT";

/// The rows read from both tables, once the sessions that made `inserted` rows in all have reported.
fn rows_read(database: &Database, inserted: u64) -> u64 {
    let sum = |counters: &str| {
        database.sql(&format!("SELECT sum({counters}) FROM pg_stat_user_tables")).parse::<u64>().unwrap()
    };
    eventually("the counters arrive", || {
        database.sessions("backend_xid IS NOT NULL OR client_addr IS NOT NULL") == 0 && sum("n_tup_ins") >= inserted
    });
    sum("seq_tup_read + idx_tup_fetch")
}

#[test]
fn a_one_row_write_and_its_undo_scan_no_large_table() {
    scan_nothing(&database(), "postgres", "");
}

#[test]
fn nor_do_they_under_row_security() {
    // An older planner joins nothing to such a table through its index.
    if *VERSION < 100000 {
        return;
    }
    let mut policies = String::from("CREATE ROLE blogger LOGIN;");
    for table in ["post", "comment"] {
        policies += &format!(
            "GRANT ALL ON {table} TO blogger; ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
             CREATE POLICY shown ON {table} USING (filler <> 'hidden');"
        );
    }
    scan_nothing(&database(), "blogger", &policies);
}

fn scan_nothing(database: &Database, role: &str, setup: &str) {
    database.sql(BLOG);
    database.sql(setup);
    assert_eq!(database.sql("SELECT least(pg_relation_size('post'), pg_relation_size('comment')) > 64 << 20"), "t");
    let read_before = rows_read(database, 18_000);
    let dump =
        "SELECT p::text, c::text FROM post p LEFT JOIN (SELECT * FROM comment WHERE post = 7) c ON true WHERE p.id = 7";
    let before = database.sql(dump);
    let mut client = database.launch().env("PG_USERNAME", role).start();
    for sql in [
        "UPDATE post SET title = 'new' WHERE id = 7",
        "UPDATE comment SET id = -7 WHERE post = 7",
        "INSERT INTO comment VALUES (9001, 7)",
        "DELETE FROM comment WHERE id = 7",
        "DELETE FROM post WHERE id = 7",
    ] {
        let result = client.execute(sql);
        assert!(result["rows_affected"] == 1 && result["undo"].is_string(), "{sql}: {result}");
        assert_like!(client.call("pg_undo", json!({})), {"committed": true});
        assert_eq!(database.sql(dump), before, "{sql}");
    }
    drop(client);
    let read = rows_read(database, 18_004) - read_before;
    assert!(read < 1000, "{read} rows were read");

    // Nothing says which rows a block changes, but more than ten are worth a scan.
    let mut client = database.launch().env("PG_USERNAME", role).start();
    assert_like!(client.execute("DO $$ BEGIN DELETE FROM post WHERE id <= 50; END $$"), {"undo": "~"});
    assert_like!(client.call("pg_undo", json!({})), {"committed": true});
    assert_eq!(database.sql("SELECT sum(comments), (SELECT count(*) FROM comment) FROM post"), "9000|9000");
}

#[test]
fn large_values_are_kept_only_if_they_change_and_an_undo_streams_them() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql(
        "CREATE TABLE doc (id int PRIMARY KEY, is_read bool DEFAULT false, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
         INSERT INTO doc SELECT g, false, repeat(md5(g::text), 3200) FROM generate_series(1, 400) g",
    );
    let dump = "SELECT md5(string_agg(id::text || is_read || md5(body), '' ORDER BY id)) FROM doc";
    let before = database.sql(dump);
    let mut client = database.launch().env("PG_UNDO_DIR", directory.path().display()).start();
    assert_like!(client.execute("UPDATE doc SET is_read = true"), {"undo": "~"});
    let sizes: Vec<_> = files(directory.path(), "undo").iter().map(|path| path.metadata().unwrap().len()).collect();
    assert!(matches!(sizes[..], [..200_000]), "the undo takes {sizes:?} bytes");
    assert_like!(client.call("pg_undo", json!({})), {"committed": true});

    let peak_before = client.process_status("VmHWM");
    assert_like!(client.execute("DELETE FROM doc"), {"undo": "~"});
    assert_like!(client.call("pg_undo", json!({})), {"committed": true});
    assert_eq!(database.sql(dump), before);
    let growth = client.process_status("VmHWM") - peak_before;
    assert!(growth < 24_000, "41 MB of rows took {growth} kB");
}
