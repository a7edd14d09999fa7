//! Undos and tokens that outlive the process, in `PG_UNDO_DIR`.

use crate::pattern::assert_like;
use crate::support::client::{Client, Launch};
use crate::support::cluster::{Database, database};
use crate::support::eventually;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A database, and a directory that the binary has yet to make.
struct Home {
    database: Database<'static>,
    parent: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let database = database();
        database.sql(
            "CREATE TABLE item (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO item SELECT generate_series(1, 100)",
        );
        Self { database, parent: tempfile::tempdir().unwrap() }
    }

    fn directory(&self) -> PathBuf {
        self.parent.path().join("undo")
    }

    fn launch(&self) -> Launch {
        self.database.launch().env("PG_UNDO_DIR", self.directory().display())
    }

    /// One call, in a process of its own whose client names itself.
    fn once(&self, tool: &str, arguments: Value) -> Value {
        named(self.launch()).call(tool, arguments)
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        files(self.parent.path(), extension)
    }

    fn rows(&self) -> String {
        self.database.sql("SELECT count(*), sum(n) FROM item")
    }
}

fn named(launch: Launch) -> Client {
    launch.start().initialize("2025-11-25", json!({}))
}

pub fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found
}

#[test]
fn another_process_undoes_a_write_once() {
    let home = Home::new();
    let written = home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id <= 30"}));
    assert_like!(written, {"undo": "~", "undo_note": "!"});
    let undone = home.once("pg_undo", json!({"id": written["undo"]}));
    assert_like!(undone, {"committed": true, "tables": [{"table": "public.item", "inserted": 30}]});
    assert_like!(home.once("pg_undo", json!({"id": written["undo"]})), {"kind": "not_found"});
    assert_eq!(home.rows(), "100|0");
    assert_like!(home.once("pg_undo", json!({"id": undone["undo"]})), {"tables": [{"deleted": 30}]});
}

#[test]
fn the_call_command_has_undos() {
    let home = Home::new();
    let call = |tool, arguments: Value| {
        home.launch().args(&["call", tool, &arguments.to_string()]).feed("").replies().remove(0)
    };
    let written = call("pg_execute", json!({"sql": "UPDATE item SET n = 1"}));
    assert_like!(written, {"undo": "~", "undo_note": "!"});
    assert_like!(call("pg_undo", json!({"list": true})), {"undos": [{"id": written["undo"]}]});
    assert_like!(call("pg_undo", json!({"id": written["undo"]})), {"committed": true});
    assert_eq!(home.rows(), "100|0");
}

#[test]
fn the_default_place_is_the_state_directory() {
    let home = Home::new();
    let launch = || home.database.launch().env("XDG_STATE_HOME", home.parent.path().display()).start();
    let written = launch().execute("DELETE FROM item WHERE id = 1");
    assert_eq!(home.files("undo").len(), 1, "{written}");
    assert_like!(launch().call("pg_undo", json!({"id": written["undo"]})), {"committed": true});
}

#[test]
fn without_an_id_it_never_takes_another_processs_write() {
    let home = Home::new();
    let (mut first, mut second) = (home.launch().start(), home.launch().start());
    let ours = first.execute("UPDATE item SET n = 1 WHERE id = 1");
    assert_like!(second.call("pg_undo", json!({})), {"kind": "not_found"});
    second.execute("UPDATE item SET n = 20 WHERE id = 2");
    assert_like!(first.call("pg_undo", json!({})), {"undone": ours["undo"]});
    assert_like!(first.call("pg_undo", json!({})), {"kind": "not_found"});
    assert_eq!(home.rows(), "100|20");
}

#[test]
fn the_list_has_this_databases_undos_and_no_secret() {
    let (home, other) = (Home::new(), Home::new());
    home.database
        .sql("CREATE TABLE member (id int PRIMARY KEY, api_key text); INSERT INTO member VALUES (1, 'former-secret')");
    let first = home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id <= 3"}));
    let second = home.once("pg_execute", json!({"sql": "UPDATE member SET api_key = 'hunter2'"}));
    let mut elsewhere = other.database.launch().env("PG_UNDO_DIR", home.directory().display()).start();
    let foreign = elsewhere.execute("DELETE FROM item WHERE id <= 3");

    let list = home.once("pg_undo", json!({"list": true}));
    assert_like!(list, {"undos": ["...",
        {"id": first["undo"], "time": "~T", "sql": "~DELETE FROM item", "tables": [{"table": "public.item", "deleted": 3}]},
        {"id": second["undo"], "sql": "~UPDATE member", "tables": [{"table": "public.member", "updated": 1}]},
    ]});
    assert_eq!(list["undos"].as_array().unwrap().len(), 2, "{list}");
    assert!(!list.to_string().contains("hunter2") && !list.to_string().contains("former-secret"), "{list}");

    // The same rows are missing here, but that undo is the other database's.
    home.once("pg_undo", json!({"id": foreign["undo"]}));
    assert_eq!(home.rows(), "97|0");
}

#[test]
fn an_undo_does_not_fit_a_new_database_of_the_same_name() {
    let home = Home::new();
    let written = home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id = 1"}));
    assert_eq!(home.files("undo").len(), 1, "{written}");
    eventually("its sessions end", || home.database.sessions("true") == 0);
    home.database
        .cluster
        .sql(&format!("DROP DATABASE {0}; CREATE DATABASE {0} TEMPLATE template0", home.database.name));
    home.database.sql("CREATE TABLE item (id int PRIMARY KEY, n int DEFAULT 0)");
    assert_like!(home.once("pg_undo", json!({"id": written["undo"]})), {"error": "~"});
    assert_eq!(home.rows(), "0|");
}

#[test]
fn only_the_owner_can_read_the_files() {
    let home = Home::new();
    home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id = 1"}));
    home.once("pg_execute", json!({"sql": "DROP TABLE item"}));
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    for extension in ["undo", "token"] {
        assert_eq!(home.files(extension).iter().map(mode).collect::<Vec<_>>(), [0o600], "{extension}");
    }
    assert_eq!(mode(&home.directory()), 0o700);
}

#[test]
fn a_write_that_does_not_commit_leaves_no_undo() {
    let home = Home::new();
    let mut client = named(home.launch());
    client.call("pg_execute", json!({"sql": "DELETE FROM item WHERE id = 1", "dry_run": true}));
    client.call("pg_execute_transaction", json!({"statements": ["DELETE FROM item WHERE id = 1", "SELECT 1 / 0"]}));
    assert_like!(client.execute("DELETE FROM item"), {"kind": "needs_confirmation", "undoable": true});
    client.finish_earlier_calls();
    assert_eq!(home.files("undo"), [] as [PathBuf; 0]);
}

#[test]
fn an_expired_undo_is_deleted() {
    let home = Home::new();
    let brief = || home.launch().env("PG_UNDO_KEEP", "1s").start();
    let written = brief().execute("DELETE FROM item WHERE id = 1");
    let old_files = home.files("undo");
    assert_eq!(old_files.len(), 1, "{written}");
    eventually("it expires", || {
        brief().call("pg_undo", json!({"id": written["undo"], "dry_run": true}))["kind"] == "not_found"
    });
    let mut client = brief();
    client.execute("DELETE FROM item WHERE id = 2");
    eventually("its file goes", || !old_files.iter().any(|path| path.exists()));
}

#[test]
fn with_nowhere_to_keep_it_an_undo_lasts_as_long_as_the_process() {
    let home = Home::new();
    let not_a_directory = home.parent.path().join("file");
    std::fs::write(&not_a_directory, "").unwrap();
    for launch in
        [home.launch().env("PG_UNDO_KEEP", 0), home.launch().env("PG_UNDO_DIR", not_a_directory.join("undo").display())]
    {
        let mut client = launch.start();
        let written = client.execute("DELETE FROM item WHERE id = 1");
        assert_like!(written, {"committed": true, "undo": "~", "undo_note": "~"});
        assert_eq!(home.files("undo"), [] as [PathBuf; 0]);
        assert_like!(home.once("pg_undo", json!({"id": written["undo"]})), {"kind": "not_found"});
        assert_like!(client.call("pg_undo", json!({})), {"committed": true});
    }
}

#[test]
fn a_torn_or_foreign_file_is_a_clear_error_and_changes_nothing() {
    let home = Home::new();
    let id = home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id <= 50"}))["undo"].clone();
    let path = home.files("undo").pop().expect("the undo has a file");
    let whole = std::fs::read_to_string(&path).unwrap();
    let (header, rest) = whole.split_once('\n').unwrap();
    let mut newer: Value = serde_json::from_str(header).unwrap();
    let mut members = newer.as_object_mut().unwrap().iter_mut();
    *members.find(|(name, _)| *name == "v" || name.contains("version")).expect("the first line has a version").1 =
        987.into();
    let without_last_line = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    for (content, word) in [
        (&whole.as_bytes()[..whole.len() / 2], "~damaged"),
        (without_last_line.as_bytes(), "~damaged"),
        (b"", "~damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0", "~damaged"),
        (b"{\"name\": \"someone else's\"}\n", "~damaged"),
        (format!("{newer}\n{rest}").as_bytes(), "~987"),
    ] {
        std::fs::write(&path, content).unwrap();
        let mut client = home.launch().start();
        assert_like!(client.call("pg_undo", json!({"id": id})), {"error": word});
        assert_like!(client.call("pg_undo", json!({"list": true})), {"error": "!"});
        assert_eq!(home.rows(), "50|0");
    }
    std::fs::write(&path, whole).unwrap();
    assert_like!(home.once("pg_undo", json!({"id": id})), {"committed": true});
}

#[test]
fn an_id_or_token_is_not_a_path() {
    let home = Home::new();
    let id = home.once("pg_execute", json!({"sql": "DELETE FROM item WHERE id = 1"}))["undo"].clone();
    let path = home.files("undo").pop().expect("the undo has a file");
    std::fs::rename(&path, home.parent.path().join("moved.undo")).unwrap();
    for id in [id, json!("../moved"), json!(home.parent.path().join("moved"))] {
        assert_like!(home.once("pg_undo", json!({"id": id})), {"error": "~"});
    }
    assert_like!(home.once("pg_execute", json!({"sql": "DROP TABLE item", "confirm": "../moved"})), {"error": "~"});
    assert_eq!(home.rows(), "99|0");
}

#[test]
fn processes_share_the_directory() {
    let home = Home::new();
    let in_three_processes = |work: &(dyn Fn(&mut Client, usize) -> Vec<Value> + Sync)| -> Vec<Value> {
        std::thread::scope(|scope| {
            let spawn = |process| (home.launch().start(), process);
            let threads =
                [0, 1, 2].map(spawn).map(|(mut client, process)| scope.spawn(move || work(&mut client, process)));
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        })
    };
    let ids = in_three_processes(&|client, process| {
        (1..=8)
            .map(|at| client.execute(&format!("DELETE FROM item WHERE id = {}", process * 8 + at))["undo"].clone())
            .collect()
    });
    assert_eq!(ids.iter().filter_map(Value::as_str).collect::<BTreeSet<_>>().len(), 24);
    assert_eq!(home.files("undo").len(), 24);
    // All three try every undo, and one of them gets it.
    let results =
        in_three_processes(&|client, _| ids.iter().map(|id| client.call("pg_undo", json!({"id": id}))).collect());
    assert_eq!(results.iter().filter(|result| result["committed"] == true).count(), 24, "{results:?}");
    assert_eq!(home.rows(), "100|0");
}

#[test]
fn an_undo_that_skipped_rows_keeps_them_for_a_person_and_works_only_once() {
    let home = Home::new();
    home.database.sql("CREATE TABLE note (body text); INSERT INTO note VALUES ('once')");
    let statements = ["DELETE FROM note", "UPDATE item SET n = 12345 WHERE id = 1"];
    let written = home.once("pg_execute_transaction", json!({"statements": statements}));
    home.database.sql("UPDATE item SET n = 2 WHERE id = 1");
    let undo = json!({"id": written["undo"], "skip_conflicts": true});
    assert_like!(home.once("pg_undo", undo.clone()), {"committed": true, "skipped": 1, "old_values": "~.undone"});
    assert!(std::fs::read_to_string(&home.files("undone")[0]).unwrap().contains("12345"));
    assert_like!(home.once("pg_undo", undo), {"kind": "not_found"});
    assert_eq!(home.database.sql("TABLE note"), "once");
}

#[test]
fn a_token_expires_after_an_hour() {
    let home = Home::new();
    let sql = "UPDATE item SET n = n + 1";
    let token = home.once("pg_execute", json!({"sql": sql}))["confirm"].clone();
    // A file's name ends in its expiry, so the hour is made to pass by renaming it.
    let path = home.files("token").remove(0);
    let (start, expiry) = path.file_stem().unwrap().to_str().unwrap().rsplit_once('-').unwrap();
    let (expiry, now) = (expiry.parse::<u64>().unwrap(), std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
    assert!((now + 3500..=now + 3601).contains(&expiry), "it expires at {expiry}, and now it is {now}");
    std::fs::rename(&path, path.with_file_name(format!("{start}-{}.token", expiry - 3601))).unwrap();
    assert_like!(home.once("pg_execute", json!({"sql": sql, "confirm": token})), {"kind": "needs_confirmation"});
    assert_eq!(home.rows(), "100|0");
}

#[test]
fn a_token_for_batches_half_done_repeats_none_in_another_process() {
    let home = Home::new();
    home.database.sql(
        "CREATE TABLE tally AS SELECT generate_series(41, 100) id, 0 n;
         CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE tally SET n = n + 1 WHERE id = NEW.id; RETURN NEW; END';
         CREATE TRIGGER tally AFTER UPDATE ON item FOR EACH ROW EXECUTE PROCEDURE tally()",
    );
    let mut call = json!({"sql": "UPDATE item SET n = n + 1", "batch_size": 20});
    call["confirm"] = home.once("pg_execute", call.clone())["confirm"].clone();
    let half_way = home.once("pg_execute", call.clone());
    assert_like!(half_way, {"kind": "needs_confirmation", "committed_rows": 40});
    call["confirm"] = half_way["confirm"].clone();
    assert_like!(home.once("pg_execute", call), {"committed": true});
    assert_eq!(home.database.sql("SELECT min(n), max(n) FROM item"), "1|1");
}

#[test]
fn a_token_serves_once_in_another_process() {
    let home = Home::new();
    let sql = "UPDATE item SET n = n + 1";
    let token = home.once("pg_execute", json!({"sql": sql}))["confirm"].clone();
    let other_call = home.once("pg_execute", json!({"sql": "UPDATE item SET n = n + 2", "confirm": token}));
    assert_like!(other_call, {"kind": "needs_confirmation"});
    let other = Home::new();
    let mut elsewhere = named(other.database.launch().env("PG_UNDO_DIR", home.directory().display()));
    assert_like!(elsewhere.call("pg_execute", json!({"sql": sql, "confirm": token})), {"kind": "needs_confirmation"});

    assert_like!(home.once("pg_execute", json!({"sql": sql, "confirm": token})), {"committed": true});
    assert_like!(home.once("pg_execute", json!({"sql": sql, "confirm": token})), {"kind": "needs_confirmation"});
    assert_eq!(home.rows(), "100|100");
}

#[test]
fn a_scripts_token_does_not_repeat_its_committed_phases_in_another_process() {
    let home = Home::new();
    home.database
        .sql("CREATE TYPE size AS ENUM ('s'); CREATE TABLE shirt AS SELECT 's'::size FROM generate_series(1, 1500)");
    // The last line cannot be tried before the second has committed.
    let sql = "INSERT INTO item (id) SELECT max(id) + 1 FROM item;\nALTER TYPE size ADD VALUE 'm';\nUPDATE shirt SET size = 'm'";
    let asked = home.once("pg_migrate", json!({"sql": sql}));
    assert_like!(asked, {"kind": "needs_confirmation", "not_committed_lines": "3"});
    assert_like!(home.once("pg_migrate", json!({"sql": sql, "confirm": asked["confirm"]})), {"committed": true});
    assert_eq!(home.rows(), "101|0");
    assert_eq!(home.database.sql("SELECT DISTINCT size FROM shirt"), "m");
}
