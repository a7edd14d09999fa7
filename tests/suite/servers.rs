//! Several servers in one process: what each is sent, what never crosses, and what a broken one costs.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::client::{Client, Launch};
use crate::support::cluster::{Cluster, Database, database};
use crate::support::scratch::Scratch;
use crate::support::{eventually, free_port};
use mcp_postgresql::watch::Watch;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const ITEMS: &str = "CREATE TABLE item (id int PRIMARY KEY, n int, email text, phone text); \
                     INSERT INTO item SELECT g, 0, 'e', 'p' FROM generate_series(1, 10) g";

fn url(database: &Database) -> String {
    format!("postgresql://postgres@127.0.0.1:{}/{}", database.cluster.port, database.name)
}

fn pair(prod: &Database, staging: &Database) -> Launch {
    prod.sql(ITEMS);
    staging.sql(ITEMS);
    Launch::unconnected().env("PG_URL__PROD", url(prod)).args(&["--pg.staging.url", &url(staging)])
}

fn instructions(launch: Launch) -> String {
    let reply = launch.start().request("initialize", json!({"protocolVersion": "2025-11-25"}));
    reply["result"]["instructions"].as_str().unwrap().to_owned()
}

fn twenty(port: u16) -> Launch {
    let url = format!("postgresql://me:hunter2@127.0.0.1:{port}/shop");
    (0..20).fold(Launch::unconnected(), |launch, number| launch.env(&format!("PG_URL__SHARD{number}"), &url))
}

/// Asks each client for its password in plain text, and keeps all that it was sent.
struct Recorder {
    port: u16,
    received: Arc<Mutex<String>>,
}

impl Recorder {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder = Self { port: listener.local_addr().unwrap().port(), received: Arc::default() };
        let received = recorder.received.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = Self::log_in(&mut stream, &received);
            }
        });
        recorder
    }

    fn log_in(stream: &mut TcpStream, received: &Mutex<String>) -> std::io::Result<()> {
        let read = |stream: &mut TcpStream| {
            let mut length = [0; 4];
            stream.read_exact(&mut length)?;
            let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
            stream.read_exact(&mut body)?;
            *received.lock().unwrap() += &String::from_utf8_lossy(&body);
            std::io::Result::Ok(body.len())
        };
        // A request for TLS has nothing but its code.
        while read(stream)? == 4 {
            stream.write_all(b"N")?;
        }
        stream.write_all(b"R\0\0\0\x08\0\0\0\x03")?;
        stream.read_exact(&mut [0])?;
        read(stream).map(drop)
    }

    fn take(&self) -> String {
        std::mem::take(&mut self.received.lock().unwrap())
    }
}

#[test]
fn nothing_that_was_given_for_one_server_reaches_another() {
    let (unnamed, named, files) = (Recorder::start(), Recorder::start(), Scratch::new());
    let passwords = files.write("pgpass", "*:*:*:*:foreign");
    let services = files.write("services", "[other]\nuser=foreign\npassword=foreign");
    let foreign_url = format!("postgresql://foreign:foreign@127.0.0.1:{}/foreign", unnamed.port);
    for settings in [
        "PGHOST=127.0.0.1 PGPASSWORD=foreign PGUSER=foreign PGDATABASE=foreign PGOPTIONS=-cforeign=1 PGAPPNAME=foreign",
        "PG_HOST=127.0.0.1 PG_PASSWORD=foreign PG_USERNAME=foreign PG_DATABASE=foreign",
        "--pg.host=127.0.0.1 --pg.password=foreign --pg.username=foreign",
        "PG_HOST=127.0.0.1 PG_PASSWORD_COMMAND=echo${IFS}foreign",
        &format!("DATABASE_URL={foreign_url}"),
        &format!("PG_URL={foreign_url}"),
        &foreign_url,
        &format!("PG_HOST=127.0.0.1 PGPASSFILE={passwords}"),
        &format!("PGSERVICE=other PGSERVICEFILE={services}"),
    ] {
        let launch = |own: &str| {
            Launch::new(unnamed.port)
                .with(settings)
                .with(&format!("PG_HOST__B=127.0.0.1 PG_PORT__B={} {own}", named.port))
        };
        launch("").args(&["call", "pg_health", r#"{"server":"b"}"#]).feed("");
        let sent = named.take();
        assert!(sent.contains("user\0postgres") && !sent.contains("foreign"), "{settings}: {sent:?}");
        assert_eq!(unnamed.take(), "", "{settings}");

        let checked = launch("PG_PASSWORD__B=hunter2").args(&["check"]).feed("");
        let (to_named, to_unnamed) = (named.take(), unnamed.take());
        assert!(to_named.contains("hunter2") && !to_named.contains("foreign"), "{settings}: {to_named:?}");
        assert!(to_unnamed.ends_with("foreign\0") && !to_unnamed.contains("hunter2"), "{settings}: {to_unnamed:?}");
        assert!(checked.stdout.contains("Failed: default, b.") && !checked.stdout.contains("hunter2"));
    }
    let own_line = files.write("own", format!("*:*:*:*:foreign\n127.0.0.1:{}:*:*:hunter2", named.port));
    let settings = format!("PGPASSFILE={own_line} PG_URL__B=postgresql://127.0.0.1:{} call pg_health", named.port);
    Launch::unconnected().with(&settings).feed("");
    assert!(named.take().ends_with("hunter2\0"));
}

#[test]
fn a_named_server_inherits_limits_and_policies_but_no_client_key() {
    let settings = "PG_SSLCERT=/c.crt PGSSLKEY=/c.key PG_SSLMODE=require PG_MAX_ROWS=7 --pg.allow-ddl=false \
                    PG_UNDO_ROWS=1 PG_UNDO_ROWS__B=2 PG_HOST__B=127.0.0.1 check";
    let printed = Launch::unconnected().with(settings).env("PG_PORT__B", free_port()).feed("").stdout;
    for line in [
        "PG_SSLMODE = require, from the variable PG_SSLMODE",
        "PG_MAX_ROWS = 7",
        "PG_ALLOW_DDL = false",
        "PG_UNDO_ROWS = 2, from the variable PG_UNDO_ROWS__B",
        "Ignored: PG_SSLCERT, which named servers do not inherit",
        "settings end in __B",
    ] {
        assert!(printed.contains(line), "{line}: {printed}");
    }
    assert!(!printed.contains("/c."), "{printed}");
}

#[test]
fn a_setting_that_would_miss_its_server_stops_start_up() {
    for (settings, problem) in [
        ("PG_READ_ONLY__PRDO=true", "server prdo has settings but no address"),
        ("--pg.prdo.read-only", "correct the name to one of prod"),
        ("PG_READONLY__PROD=true", "set PG_READ_ONLY__PROD"),
        ("PG_READ_ONLY=false PG_READ_ONLY_PROD=true", "set PG_READ_ONLY__PROD"),
        ("PG_PROD_READ_ONLY=true", "set PG_READ_ONLY__PROD"),
        ("PG__PROD__READ_ONLY=true", "set PG_READ_ONLY__PROD"),
        ("PG_READONLY=true", "set PG_READ_ONLY,"),
        ("PGPASSWORD__PROD=hunter2", "set PG_PASSWORD__PROD"),
        ("DATABASE_URL__B=postgresql://me:hunter2@127.0.0.1:1", "set PG_URL__B"),
        ("PGOPTIONS__PROD=hunter2", "set options in PG_URL__PROD"),
        ("PG_PASSWORD__=hunter2", "NAME in PG_PASSWORD__NAME must be"),
        ("PG_PASSWORD___PROD=hunter2", "single underscores"),
        ("PG_PASSWORD__DEFAULT=hunter2", "cannot be default"),
        ("LOG_LEVEL__PROD=FINE", "for the whole process"),
        ("PG_MAX_ROWS__PROD=hunter2", "server prod: PG_MAX_ROWS (from PG_MAX_ROWS__PROD) must be"),
        ("PG_URL__B=mysql://me:hunter2@127.0.0.1:1", "server b: PG_URL__B"),
        ("--pg.prod.pasword=hunter2", "the nearest is --pg.prod.password"),
        ("--pg.password.hunter2", "as in --pg.NAME.password"),
        ("--pg.hunter2!.url=x", "NAME in --pg.NAME.url must be"),
        ("--pg.prod.read-only=", "needs a value"),
    ] {
        let prod = format!("postgresql://127.0.0.1:{}", free_port());
        let ended = Launch::unconnected().env("PG_URL__PROD", prod).with(settings).feed("");
        assert!(ended.status == 2 && ended.stderr.contains(problem), "{settings}: {}", ended.stderr);
        assert!(!ended.stderr.contains("hunter2"), "{settings}: {}", ended.stderr);
    }
}

#[test]
fn each_server_has_its_own_policy_and_no_call_guesses_one() {
    let (prod, staging, audit, files) = (database(), database(), AuditFile::new(), tempfile::tempdir().unwrap());
    std::fs::write(files.path().join("a.sql"), "DELETE FROM item WHERE id = 10").unwrap();
    let mut client = pair(&prod, &staging)
        .with("PG_READ_ONLY=true --pg.staging.read-only=false PG_MAX_ROWS__PROD=2 PG_MASK=email PG_MASK__PROD=phone")
        .env("PG_EXPORT_DIR__STAGING", files.path().display())
        .env("PG_SCRIPT_DIR__STAGING", files.path().display())
        .env("PG_AUDIT_FILE", audit.path())
        .start();
    let mut on = |server: &str, tool: &str, mut arguments: Value| {
        arguments["server"] = server.into();
        client.call(tool, arguments)
    };
    let (read, write) = (json!({"sql": "SELECT email, phone FROM item"}), json!({"sql": "UPDATE item SET n = 1"}));
    let masked = ["[masked]", "[masked]"];
    assert_like!(on("PROD", "pg_query", read.clone()), {"server": "prod", "rows": [masked, masked]});
    assert_like!(on("staging", "pg_query", read.clone()), {"row_count": 10, "rows": ["...", ["[masked]", "p"]]});
    assert_like!(on("", "pg_query", read.clone()), {"kind": "arguments", "hint": "~prod, staging", "server": "!"});
    assert_like!(on("", "pg_execute", write.clone()), {"error": "~server is required"});
    assert_like!(on("stage", "pg_execute", write.clone()), {"error": "~No server is named stage"});
    let (export, script) = (json!({"sql": "SELECT 1", "file": "a.csv"}), json!({"file": "a.sql"}));
    for (tool, arguments) in [("pg_export", export), ("pg_migrate", script), ("pg_execute", write)] {
        assert_like!(on("prod", tool, arguments.clone()), {"kind": "refused", "hint": "~only on: staging"});
        assert_like!(on("staging", tool, arguments), {"server": "staging", "error": "!"});
    }
    assert_eq!([&prod, &staging].map(|each| each.sql("SELECT count(*), sum(n) FROM item")), ["10|0", "9|9"]);
    let lines: Value = audit.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_like!(lines, ["...",
        {"outcome": "committed", "server": "staging", "database": staging.name},
        {"outcome": "refused", "server": "prod", "database": prod.name},
        {"outcome": "arguments", "server": "", "database": ""},
    ]);
}

#[test]
fn a_read_falls_back_to_default_and_a_write_does_not() {
    let (local, prod) = (database(), database());
    local.sql(ITEMS);
    let mut client = local.launch().with("PG_HOST=127.0.0.1").env("PG_URL__PROD", url(&prod)).start();
    assert_like!(client.query("SELECT current_database()"), {"server": "default", "rows": [[local.name]]});
    assert_like!(client.execute("DELETE FROM item"), {"error": "~server is required"});
    let uri = format!("pg://{}/public/item", local.name);
    assert_like!(client.request("resources/read", json!({"uri": uri})), {"result": {"contents": [{"uri": uri}]}});

    let mut alone = local.launch().start();
    assert_like!(alone.call("pg_health", json!({"server": "default"})), {"database": local.name, "server": "!"});
    assert_like!(alone.call("pg_execute", json!({"server": "prod", "sql": "DELETE FROM item"})), {"kind": "arguments"});
    assert_eq!(local.sql("SELECT count(*) FROM item"), "10");
}

#[test]
fn tokens_undo_ids_and_positions_stay_with_their_server() {
    // A copy has the same names and the same table ids, so only the server's name tells the two apart.
    let original = Cluster::start("");
    original.sql(&format!("{ITEMS}; ALTER TABLE item ADD CHECK (id <> 6 OR n <> 5)"));
    let copy = original.standby();
    copy.control("promote");
    eventually("the copy takes writes", || copy.sql("SELECT pg_is_in_recovery()") == "f");
    let launch =
        || Launch::unconnected().env("PG_URL__A", url(&original.postgres())).env("PG_URL__B", url(&copy.postgres()));
    let mut client = launch().start().initialize("2025-11-25", json!({}));

    let asked = client.call("pg_execute", json!({"server": "a", "sql": "DROP TABLE item"}));
    assert_like!(asked, {"server": "a", "kind": "needs_confirmation"});
    let crossed =
        client.call("pg_execute", json!({"server": "b", "sql": "DROP TABLE item", "confirm": asked["confirm"]}));
    assert_like!(crossed, {"server": "b", "kind": "needs_confirmation"});

    let written = client.call("pg_execute", json!({"server": "a", "sql": "UPDATE item SET n = 1 WHERE id = 1"}));
    for id in [&written["undo"], &Value::Null] {
        assert_like!(client.call("pg_undo", json!({"server": "b", "id": id})), {"kind": "not_found"});
    }
    assert_like!(client.call("pg_undo", json!({"server": "a", "id": written["undo"]})), {"error": "!"});

    let batches = |server: &str, n: u32, resume: &Value| json!({"server": server, "sql": format!("UPDATE item SET n = {n}"), "batch_size": 2, "resume": resume});
    let resume = client.call("pg_execute", batches("a", 5, &Value::Null))["resume"].clone();
    assert_like!(client.call("pg_execute", batches("b", 7, &resume)), {"error": "~not a position"});
    assert_like!(launch().start().call("pg_execute", batches("a", 7, &resume)), {"error": "!"});
    assert_eq!([&original, &copy].map(|each| each.sql("SELECT sum(n) FROM item")), ["62", "0"]);

    let mut person = launch().start().initialize("2025-11-25", json!({"elicitation": {}}));
    person.begin_call("pg_execute", json!({"server": "b", "sql": "DROP TABLE item"}));
    assert_like!(person.receive(), {"params": {"message": format!("~server b (127.0.0.1:{})", copy.port)}});
}

fn all_resources(client: &mut Client) -> Vec<String> {
    let (mut uris, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let page = client.request("resources/list", json!({"cursor": cursor}))["result"].take();
        uris.extend(page["resources"].as_array().unwrap().iter().map(|each| each["uri"].as_str().unwrap().to_owned()));
        cursor = page["nextCursor"].clone();
        if cursor.is_null() {
            return uris;
        }
    }
}

#[test]
fn servers_that_are_down_or_silent_leave_the_others_usable() {
    let (prod, staging, silent) = (database(), database(), TcpListener::bind("127.0.0.1:0").unwrap());
    prod.sql("DO $$ BEGIN FOR n IN 100..219 LOOP EXECUTE format('CREATE TABLE t%s ()', n); END LOOP; END $$");
    let mut client = pair(&prod, &staging)
        .env("PG_URL__DOWN", format!("postgresql://127.0.0.1:{}", free_port()))
        .env("PG_URL__MUTE", format!("postgresql://{}?connect_timeout=0", silent.local_addr().unwrap()))
        .start();
    for server in ["prod", "staging"] {
        assert_like!(client.call("pg_health", json!({"server": server})), {"server": server, "error": "!"});
    }
    silent.set_nonblocking(true).unwrap();
    assert!(silent.accept().is_err(), "a server was dialled before its first use");
    assert_like!(client.call("pg_health", json!({})), {"servers": [
        {"server": "down", "kind": "connection"},
        {"server": "mute", "kind": "timeout"},
        {"server": "prod", "database": prod.name},
        {"server": "staging", "database": staging.name},
    ]});

    let mut expected = vec!["pg://down".to_owned(), "pg://mute".to_owned()];
    let tables = ["item".to_owned()].into_iter().chain((100..220).map(|number| format!("t{number}")));
    expected.extend(tables.map(|table| format!("pg://prod/{}/public/{table}", prod.name)));
    expected.push(format!("pg://staging/{}/public/item", staging.name));
    assert_eq!(all_resources(&mut client), expected);
    let mut read = |uri: &str| client.request("resources/read", json!({"uri": uri}));
    assert_like!(read(&expected[2]), {"result": {"contents": [{"text": "~\"server\":\"prod\""}]}});
    assert_like!(read("pg://down"), {"error": {"message": "~Cannot connect"}});
    assert_like!(read(&format!("pg://{}/public/item", prod.name)), {"error": {"message": "~pg://{server}/"}});
}

#[test]
fn the_instructions_say_where_we_are_and_what_may_be_written() {
    let port = free_port();
    let url = format!("postgresql://me:hunter2@127.0.0.1:{port}/shop");
    let place = format!("database shop at 127.0.0.1:{port} as me");
    let launch = |settings: &str| Launch::unconnected().with(&settings.replace('@', &url));
    for (launch, part) in [
        (launch("@"), format!("is writable: {place}")),
        (launch("@ --pg.read-only"), format!("is read-only: {place}")),
        (launch("@ PG_URL__PROD=@ PG_READ_ONLY__PROD=true"), format!("prod ({place}) is read-only. default (")),
        (
            twenty(port).with("--pg.read-only --pg.shard7.read-only=no"),
            "shard9 are read-only. shard7 is writable".into(),
        ),
    ] {
        let text = instructions(launch);
        assert!(text.contains(&part) && !text.contains("hunter2") && text.len() < 700, "{text}");
    }
}

#[test]
fn the_list_of_tools_stays_small() {
    let list = |launch: Launch| {
        launch.start().initialize("2025-11-25", json!({})).request("tools/list", json!({}))["result"].take()
    };
    let (one, many) = (
        list(Launch::unconnected()).to_string(),
        list(twenty(free_port()).with("PG_EXPORT_DIR=/tmp PG_IMPORT_DIR=/tmp PG_SCRIPT_DIR=/tmp")),
    );
    assert!(one.len() < 13_000 && !one.contains("\"server\""), "{} bytes", one.len());
    assert!(many.to_string().len() < 16_000, "{} bytes", many.to_string().len());
    let with_default = list(twenty(free_port()).with("PG_HOST=127.0.0.1"));
    for tool in with_default["tools"].as_array().unwrap() {
        let schema = &tool["inputSchema"];
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!("server")));
        assert!(schema["properties"]["server"].is_object() && tool["annotations"]["readOnlyHint"] != is_required);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn twenty_servers_take_the_threads_of_one() {
    let shop = database();
    let used = |count: usize| {
        let names: Vec<String> = (0..count).map(|number| format!("s{number}")).collect();
        let add = |launch: Launch, name: &String| launch.env(&format!("PG_URL__{name}"), url(&shop));
        let mut client = names.iter().fold(Launch::unconnected(), add).start();
        for name in names.iter().take(3) {
            assert_like!(client.call("pg_query", json!({"server": name, "sql": "SELECT 1"})), {"row_count": 1});
        }
        client
    };
    let (one, twenty) = (used(1), used(20));
    eventually("both have as many threads", || one.process_status("Threads") == twenty.process_status("Threads"));
    assert!(twenty.process_status("RssAnon") < one.process_status("RssAnon") + 1024);
}

#[test]
fn a_second_session_is_cancelled_and_timed_out_with_its_call() {
    let call = Watch::default();
    let earlier = call.branch();
    call.cancel();
    assert!(earlier.step(None).is_err() && call.branch().step(None).is_err());

    let call = Watch::default();
    let overdue = call.branch();
    overdue.step(Some(Duration::ZERO)).unwrap();
    eventually("the call is given up", || call.enforce().is_some_and(|error| error.message.contains("did not answer")));
    assert!(call.step(None).is_err());
}

#[test]
fn a_call_that_is_turned_away_is_audited_with_its_sql() {
    let (prod, staging, audit) = (database(), database(), AuditFile::new());
    let launch = pair(&prod, &staging).env("PG_URL", url(&staging)).env("PG_AUDIT_FILE", audit.path());
    let mut client = launch.with("PG_READ_ONLY__PROD=true").start();
    let sql = "ALTER ROLE app PASSWORD 'hunter2'";
    for (tool, arguments) in [
        ("pg_execute", json!({"sql": sql})),
        ("pg_query", json!({"server": "prdo", "sql": sql})),
        ("pg_execute", json!({"server": "staging", "sql": sql, "dryrun": true})),
        ("pg_execute", json!({"sql": sql}).to_string().into()),
        ("pg_execute_transaction", json!({"statements": [sql]})),
        ("pg_execute_transaction", json!({"server": "prod", "statements": [{"sql": sql}]})),
    ] {
        assert!(client.call(tool, arguments)["error"].is_string());
        assert_like!(audit.lines(&mut client).pop().unwrap(), {"tool": tool, "sql": "ALTER ROLE app PASSWORD '[masked]'"});
    }
}

#[test]
fn paging_on_one_server_leaves_out_nothing_for_a_page_of_another() {
    let (prod, staging) = (database(), database());
    let launch = pair(&prod, &staging);
    staging.sql("UPDATE item SET id = -id; UPDATE item SET id = 11 + id");
    let mut client = launch.start();
    let mut page = |server: &str, offset: u32| {
        let arguments = json!({"server": server, "sql": "SELECT id FROM item", "limit": 3, "offset": offset});
        client.call("pg_query", arguments)["rows"].to_string()
    };
    let pages = [page("prod", 0), page("staging", 0), page("prod", 3), page("staging", 3), page("staging", 6)];
    assert_eq!(pages, ["[[1],[2],[3]]", "[[10],[9],[8]]", "[[4],[5],[6]]", "[[7],[6],[5]]", "[[4],[3],[2]]"]);
}
