//! Passwords, addresses, restarts and kinds of server.

use crate::pattern::assert_like;
use crate::support::client::{Launch, content};
use crate::support::cluster::{Cluster, SHARED, database};
use crate::support::relay::Relay;
use crate::support::{eventually, free_port};
use serde_json::{Value, json};

const PASSWORD: &str = " p@ss:w/rd#?%& \\";
const ENCODED: &str = "%20p%40ss%3Aw%2Frd%23%3F%25%26%20%5C";

/// Calls `pg_health` at the most talkative log level, and checks that no secret shows.
pub fn health(launch: Launch) -> Value {
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pg_health"}}"#;
    let finished = launch.env("LOG_LEVEL", "FINEST").env("RUST_LOG", "trace").feed(call);
    let said = format!("{}{}", finished.stdout, finished.stderr);
    assert!(!said.contains("p@ss") && !said.contains("p%40ss") && !said.contains("w/rd"), "{said}");
    content(&finished.replies()[0])
}

#[test]
fn the_password_may_come_from_anywhere() {
    let cluster = Cluster::start("");
    cluster.sql(&format!("CREATE ROLE ada LOGIN PASSWORD '{PASSWORD}'"));
    cluster.authenticate("host all all 127.0.0.1/32 md5");
    cluster.control("restart");
    let launch = || Launch::new(cluster.port).env("PGUSER", "ada");
    let escaped = PASSWORD.replace('\\', "\\\\").replace(':', "\\:");
    let file = cluster
        .scratch
        .write(".pgpass", format!("\u{feff}# mine\r\n*:1:*:*:no\r\nlocalhost:{}:*:ada:{escaped}\r\n", cluster.port));
    let secret = cluster.scratch.write("secret", format!("{PASSWORD}\n"));
    for launch in [
        launch().env("PG_PASSWORD", PASSWORD),
        launch().args(&["--pg.password", PASSWORD]),
        launch().env("PGPASSWORD", PASSWORD),
        launch().env("PG_URL", format!("postgres://ada:{ENCODED}@127.0.0.1/postgres")),
        launch().env(
            "DATABASE_URL",
            format!("postgres://ada:{PASSWORD}@localhost:{}/postgres?sslmode=disable", cluster.port),
        ),
        launch().args(&[&format!("jdbc:postgresql://127.0.0.1/postgres?password={ENCODED}")]),
        launch().env("PGPASSFILE", &file),
        launch().env("HOME", cluster.scratch.path.display()),
        launch().env("PG_PASSWORD_COMMAND", format!("cat {secret}; cat {secret} >&2")),
    ] {
        assert_like!(health(launch), {"user": "ada"});
    }

    assert_like!(health(launch()), {"kind": "connection", "hint": "~PG_PASSWORD"});
    assert_like!(health(launch().env("PG_PASSWORD_COMMAND", format!("cat {secret}; exit 3"))), {"error": "~PG_PASSWORD_COMMAND failed"});
    assert_like!(health(launch().env("PG_PASSWORD_COMMAND", "exec sleep 90").env("PG_CONNECT_TIMEOUT", 1)), {"error": "~did not finish"});
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    assert_like!(health(launch().env("PGPASSFILE", &file)), {"kind": "connection"});

    let failures = || cluster.log().matches("FATAL:  password authentication failed").count();
    let before = failures();
    let finished = launch().with("PG_HOST=localhost PG_PASSWORD=wrong call pg_health").feed("");
    assert_like!(finished.replies()[0], {"sqlstate": "28P01", "hint": "~PG_PASSWORD"});
    assert_eq!(failures(), before + 1);

    // The command runs again for each new connection.
    let mut client = launch().env("PG_PASSWORD_COMMAND", format!("cat {secret}")).start();
    assert_eq!(client.value("SELECT 1"), 1);
    cluster.sql("ALTER ROLE ada PASSWORD 'rotated'");
    cluster.scratch.write("secret", "rotated");
    cluster.control("restart");
    assert_eq!(client.value("SELECT 2"), 2);
}

#[test]
fn sockets_ipv6_and_lists_of_hosts_work() {
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    let cluster = Cluster::start(if has_ipv6 { "listen_addresses = '127.0.0.1, ::1'" } else { "" });
    cluster.authenticate("host all all 127.0.0.1/32 trust\nhost all all ::1/128 trust");
    cluster.control("restart");
    let (port, launch) = (cluster.port, || Launch::new(cluster.port));
    assert_like!(health(launch().env("PG_HOST", cluster.scratch.path.display()).env("PG_SSLMODE", "require")), {"address": "~/.s.PGSQL."});
    for settings in ["PG_HOST=::1", "PG_HOST=[::1]", &format!("postgres://[::1]:{port}")] {
        let expected = if has_ipv6 { json!({"address": format!("[::1]:{port}")}) } else { json!({"error": "~[::1]"}) };
        assert_like!(health(launch().with(settings)), expected);
    }
    assert_like!(health(launch().with(&format!("postgres://127.0.0.1:{},127.0.0.1:{port}", free_port()))), {"address": format!("127.0.0.1:{port}")});

    cluster.sql("CREATE SCHEMA app");
    let mut client = launch().with("postgres://127.0.0.1?schema=app&options=-c%20work_mem%3D9MB").start();
    let settings =
        client.query("SELECT current_schema(), current_setting('work_mem'), current_setting('application_name')");
    assert_like!(settings, {"rows": [["app", "9MB", "mcp-postgresql"]]});
}

#[test]
fn the_first_call_after_the_server_returns_succeeds() {
    let cluster = Cluster::start("");
    cluster.sql("CREATE TABLE item (n int)");
    cluster.control("stop");
    let mut client =
        cluster.postgres().launch().env("PG_MAX_CONNECTIONS", 1).start().initialize("2025-06-18", json!({}));
    assert_like!(client.query("SELECT 1"), {"kind": "connection", "error": "~refused", "hint": "~PG_PORT"});
    cluster.control("start");
    assert_eq!(client.value("SELECT 1"), 1);
    for sql in ["INSERT INTO item VALUES (1)", "VACUUM item"] {
        cluster.control("restart");
        assert_like!(client.execute(sql), {"committed": true});
    }
    assert_eq!(cluster.sql("SELECT count(*) FROM item"), "1");
}

#[test]
fn a_standby_serves_reads_and_can_be_asked_for() {
    let primary = Cluster::start("");
    primary.sql("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item DEFAULT VALUES");
    let standby = primary.standby();
    let mut client = standby.postgres().launch().start();
    assert_like!(client.call("pg_health", json!({})), {"standby": true});
    assert_reads_work(&mut client, "item");
    assert_like!(client.execute("DELETE FROM item"), {"sqlstate": "25006", "hint": "~primary"});

    let url = |wanted| {
        format!("postgres://127.0.0.1:{},127.0.0.1:{}?target_session_attrs={wanted}", standby.port, primary.port)
    };
    assert_like!(health(Launch::unconnected().with(&url("read-write"))), {"standby": false});
    assert_like!(health(Launch::unconnected().with(&url("prefer-standby"))), {"standby": true});
}

#[test]
fn a_role_with_only_select_can_use_every_read_tool() {
    let (database, closed) = (database(), database());
    database.sql(&format!("CREATE TABLE item (id serial PRIMARY KEY); CREATE ROLE only_select LOGIN; GRANT SELECT ON item TO only_select; REVOKE CONNECT ON DATABASE {} FROM PUBLIC", closed.name));
    let mut client = database.launch().env("PG_USERNAME", "only_select").start();
    assert_reads_work(&mut client, "item");
    assert_like!(client.call("pg_list_databases", json!({})), {"no_access": 1});
    assert_like!(client.call("pg_diagnose", json!({})), {"not_checked": ["...", "~activity: this role cannot see", "~sequences: "]});
}

/// `table` must have an integer column `id`.
#[track_caller]
pub fn assert_reads_work(client: &mut crate::support::client::Client, table: &str) {
    let sql = format!("SELECT * FROM {table} WHERE id = 1");
    let without_arguments =
        ["pg_health", "pg_list_databases", "pg_list_schemas", "pg_list_tables", "pg_schema", "pg_diagnose"]
            .map(|tool| (tool, json!({})));
    let with_arguments = [
        ("pg_describe_table", json!({"table": table})),
        ("pg_query", json!({"sql": sql})),
        ("pg_explain", json!({"sql": sql, "analyze": true})),
        ("pg_advise_indexes", json!({"sql": sql})),
        ("pg_schema", json!({"search": "id"})),
        ("pg_diagnose", json!({"topic": "storage"})),
    ];
    for (tool, arguments) in without_arguments.into_iter().chain(with_arguments) {
        let result = client.call(tool, arguments);
        // A topic whose query failed would be hiding among those that were not checked.
        let is_expected = |reason: &Value| {
            ["this role", "not installed", "PostgreSQL", "standby"]
                .iter()
                .any(|words| reason.as_str().unwrap().contains(words))
        };
        assert!(
            result.get("error").is_none() && result["not_checked"].as_array().into_iter().flatten().all(is_expected),
            "{tool}: {result}"
        );
    }
    assert_like!(client.call("pg_join_path", json!({"tables": [table, table]})), {"error": "~No declared key"});
}

#[test]
fn one_connection_serves_each_database_until_it_is_idle() {
    let (first, second) = (database(), database());
    let ours = "application_name = 'mcp-postgresql'";
    let mut client = first.launch().env("PG_CONN_IDLE_TIMEOUT", 4).start();
    let backend = client.value("SELECT pg_backend_pid()");
    assert_eq!(second.sessions(ours), 0);
    client.call("pg_health", json!({"database": second.name}));
    client.query("SELECT 1/0");
    assert_eq!(client.value("SELECT pg_backend_pid()"), backend);
    assert_eq!((first.sessions(ours), second.sessions(ours)), (1, 1));
    eventually("both are closed", || first.sessions(ours) + second.sessions(ours) == 0);
    assert_ne!(client.value("SELECT pg_backend_pid()"), backend);
}

#[test]
fn the_log_has_no_sql_or_values_and_one_line_for_each_record() {
    let mut client = database().launch().env("LOG_LEVEL", "trace").start();
    let call = json!({"sql": "SELECT ?::int AS private_name", "params": ["private_value"]});
    assert_like!(client.call("pg_query", call), {"sqlstate": "22P02"});
    client.request("ping", json!({}));
    let log = client.log();
    assert!(log.contains("Connected to") && log.contains("pg_query: sql") && !log.contains("private"), "{log}");
    let log = Launch::new(SHARED.port).env("PG_DATABASE", "two\nlines").feed("").stderr;
    assert_eq!(log.lines().count(), 1, "{log}");
}

#[test]
fn a_login_through_a_relay_takes_three_round_trips() {
    let relay = Relay::start(SHARED.port);
    let finished = relay.launch(&SHARED.postgres()).args(&["call", "pg_health"]).feed("");
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    // Start-up, the probe and the look for Pgpool; then the call.
    assert_eq!(relay.traffic().answered(), 4);
}

#[test]
fn a_server_that_fails_our_first_query_is_named_as_unsupported() {
    let database = database();
    database.sql("CREATE ROLE unprobed LOGIN; REVOKE EXECUTE ON FUNCTION pg_is_in_recovery() FROM PUBLIC");
    let result = database.launch().env("PG_USERNAME", "unprobed").start().query("SELECT 1");
    assert_like!(result, {"kind": "connection", "error": "~answered, but is not supported", "hint": "~PostgreSQL itself"});
}
