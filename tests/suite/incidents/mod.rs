//! Stages incidents on a primary with a standby, and diagnoses them as a managed service's master user would.
//!
//! Each `.incidents` file has its own servers, and each incident in it a database. An incident starts with `== name`,
//! and has one step on each line:
//!
//! - `since N` skips it on older versions. `on standby` and `on primary` choose the server.
//! - `run SQL` runs as the master user, and `root SQL` as the service's superuser.
//! - `as ROLE` chooses who opens sessions. `idle SQL`, `open SQL`, `busy SQL`, `blocked SQL` and `hanging SQL` each open
//!   one and leave it in that state. `N times STEP` repeats a step.
//! - `later` puts the database's clock two minutes ahead. `until SQL` waits for true, and `sync` for the standby.
//! - `first CAUSE | SYMPTOM...`: one diagnosis has the cause first, and each symptom points to a cause.
//! - `topic NAME` asks again for one topic, which must have the same cause first.
//! - `shows TEXT` and `lacks TEXT` look at that diagnosis.
//! - `fix` applies the first finding's fix. `gone TEXT` waits until no finding has the text.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{BIN, Cluster, Database, Psql, VERSION};
use crate::support::relay::Relay;
use crate::support::{PATIENCE, eventually, run};
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use std::time::Instant;

const SETTINGS: &str = "max_connections = 30\nmax_prepared_transactions = 2\nmax_standby_streaming_delay = -1
    wal_receiver_status_interval = 1\narchive_mode = on\narchive_command = 'true'
    fsync = on\nautovacuum = on\nautovacuum_naptime = 20d";
const ROLES: &str = "CREATE ROLE master LOGIN CREATEROLE REPLICATION IN ROLE pg_monitor, pg_signal_backend;
    CREATE ROLE app LOGIN IN ROLE master";
const LATER: &str = "CREATE OR REPLACE FUNCTION pg_catalog.now() RETURNS timestamptz LANGUAGE sql STABLE
    AS $$ SELECT transaction_timestamp() + interval '2 minutes' $$";

struct Incident<'a> {
    primary: Database<'a>,
    standby: Database<'a>,
    on_standby: bool,
    role: &'a str,
    sessions: Vec<Psql>,
    diagnosis: Value,
}

#[test]
fn of_sessions() {
    stage_all(include_str!("sessions.incidents"));
}

#[test]
fn of_vacuum() {
    stage_all(include_str!("vacuum.incidents"));
}

#[test]
fn of_replication() {
    stage_all(include_str!("replication.incidents"));
}

#[test]
fn a_healthy_server_under_pgbench_gives_no_warning() {
    let Some((primary, standby)) = servers("hot_standby_feedback = on\nautovacuum_naptime = 1min") else { return };
    let database = primary.database("OWNER master");
    let pgbench = |options: &str| {
        let mut command = Command::new(BIN.join("pgbench"));
        command.env_clear().args(["-h", "127.0.0.1", "-U", "master", "-p", &primary.port.to_string()]);
        command.args(options.split(' ')).arg(&database.name);
        command
    };
    run(&mut pgbench("-i -q"));
    catch_up(&primary, &standby);
    let mut clients = [master(&database), master(&Database { cluster: &standby, name: database.name.clone() })];
    let mut load = pgbench("-c 8 -T 3").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut results = Vec::new();
    while load.try_wait().unwrap().is_none() {
        results.extend(clients.iter_mut().map(|client| client.call("pg_diagnose", json!({}))));
    }
    assert!(load.wait().unwrap().success());
    for result in results {
        assert!(findings(&result).iter().all(|finding| finding["severity"] == "info"), "{result}");
    }
}

#[test]
fn a_pile_up_is_diagnosed_in_five_round_trips() {
    if *VERSION < 120000 {
        return;
    }
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    database.sql("CREATE TABLE item AS SELECT generate_series(1, 200000) id; CREATE INDEX ON item (id); ANALYZE; CREATE SEQUENCE s");
    let _root = database.hold("BEGIN; LOCK item", "state = 'idle in transaction' AND query ~ 'LOCK'");
    let _queue: Vec<Psql> = (0..5).map(|_| database.hold("TABLE item", "wait_event_type = 'Lock'")).collect();
    let relay = Relay::start(cluster.port);
    let mut client = relay.launch(&database).start();
    let result = client.call("pg_diagnose", json!({}));
    assert_like!(result, {"note": "~PG_ALLOW_ADMIN=sessions"});
    assert!(!result["not_checked"].to_string().contains("lock"), "{result}");
    assert_like!(result["findings"][0], {"finding": "~blocks 5 session(s)"});
    assert!(relay.round_trips(&mut client, "pg_diagnose", &json!({})) <= 5);
    assert_like!(client.query("SELECT sum(size) > 0 FROM pg_ls_waldir()"), {"rows": [[true]]});
    let mut allowed = database.launch().env("PG_ALLOW_ADMIN", "sessions").start();
    assert_like!(allowed.call("pg_diagnose", json!({})), {"findings": ["...", {"fix": "~pg_terminate_backend"}], "note": "!"});
}

fn servers(settings: &str) -> Option<(Cluster, Cluster)> {
    if *VERSION < 120000 {
        return None;
    }
    let primary = Cluster::start(&format!("{SETTINGS}\n{settings}"));
    primary.sql(ROLES);
    let standby = primary.standby();
    Some((primary, standby))
}

fn stage_all(script: &str) {
    let Some((primary, standby)) = servers("") else { return };
    for text in script.split("== ").skip(1) {
        let (name, steps) = text.split_once('\n').unwrap();
        let least = steps.strip_prefix("since ").map(|rest| rest[..2].parse::<u32>().unwrap());
        if least > Some(*VERSION / 10000) {
            continue;
        }
        println!("{name}");
        let database = primary.database("OWNER master");
        let mut incident = Incident {
            standby: Database { cluster: &standby, name: database.name.clone() },
            primary: database,
            on_standby: false,
            role: "app",
            sessions: Vec::new(),
            diagnosis: Value::Null,
        };
        steps.lines().filter(|line| !line.is_empty()).for_each(|line| incident.step(line));
        drop(incident);
        for cluster in [&primary, &standby] {
            let end = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname ~ '^db'";
            eventually("its sessions have ended", || cluster.sql(end) == "0");
        }
    }
}

fn master(database: &Database) -> Client {
    database.launch().env("PG_USERNAME", "master").start()
}

fn catch_up(primary: &Cluster, standby: &Cluster) {
    let has_replayed = format!("SELECT pg_last_wal_replay_lsn() >= '{}'", primary.sql("SELECT pg_current_wal_lsn()"));
    eventually("the standby has caught up", || standby.sql(&has_replayed) == "t");
}

#[track_caller]
fn findings(result: &Value) -> &[Value] {
    assert!(!result.to_string().contains("our query failed"), "{result}");
    result["findings"].as_array().unwrap_or_else(|| panic!("{result}"))
}

fn find<'a>(result: &'a Value, words: &str) -> Option<&'a Value> {
    findings(result).iter().find(|each| each["finding"].as_str().unwrap().contains(words))
}

impl<'a> Incident<'a> {
    fn step(&mut self, line: &'a str) {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        match verb {
            "since" => {}
            "on" => self.on_standby = rest == "standby",
            "sync" => catch_up(self.primary.cluster, self.standby.cluster),
            "as" => self.role = rest,
            "run" => drop(self.server().sql(&self.logged_in("master", rest))),
            "root" => drop(self.server().sql(rest)),
            "later" => drop(self.primary.sql(LATER)),
            "until" => eventually(rest, || self.server().sql(rest) == "t"),
            "idle" => self.open(rest, "state = 'idle'"),
            "open" => self.open(rest, "state = 'idle in transaction'"),
            "busy" => self.open(rest, "state = 'active'"),
            "blocked" => self.open(rest, "wait_event_type = 'Lock'"),
            "hanging" => self.open(rest, "wait_event = 'SyncRep'"),
            "first" => self.expect_first(&rest.split(" | ").collect::<Vec<_>>()),
            "topic" => {
                let narrow = master(self.server()).call("pg_diagnose", json!({"topic": rest}));
                assert_eq!(findings(&narrow)[0]["fix"], self.diagnosis["findings"][0]["fix"], "{narrow}");
                self.diagnosis = narrow;
            }
            "shows" => assert!(self.diagnosis.to_string().contains(rest), "{line}: {}", self.diagnosis),
            "lacks" => assert!(!self.diagnosis.to_string().contains(rest), "{line}: {}", self.diagnosis),
            "fix" => drop(
                self.server().sql(&self.logged_in("master", self.diagnosis["findings"][0]["fix"].as_str().unwrap())),
            ),
            "gone" => self.diagnose_until(line, |result| find(result, rest).is_none()),
            count => (0..count.parse().expect(line)).for_each(|_: u32| self.step(&rest["times ".len()..])),
        }
    }

    fn server(&self) -> &Database<'a> {
        if self.on_standby { &self.standby } else { &self.primary }
    }

    fn logged_in(&self, role: &str, sql: &str) -> String {
        format!("\\connect {} {role} 127.0.0.1 {}\n{sql}", self.server().name, self.server().cluster.port)
    }

    fn open(&mut self, sql: &str, state: &str) {
        let last = sql.rsplit("; ").next().unwrap();
        let condition = format!("{state} AND query = $q${last};$q$");
        self.sessions.push(self.server().hold(&self.logged_in(self.role, sql), &condition));
    }

    /// Statistics arrive a moment late. The order is judged in the first diagnosis that has them all.
    fn expect_first(&mut self, texts: &[&str]) {
        self.diagnose_until(&texts.join(", "), |result| texts.iter().all(|words| find(result, words).is_some()));
        let result = &self.diagnosis;
        assert_eq!(find(result, texts[0]), findings(result).first(), "{result}");
        for symptom in &texts[1..] {
            assert!(find(result, symptom).unwrap()["caused_by"].is_number(), "{symptom}: {result}");
        }
    }

    fn diagnose_until(&mut self, what: &str, holds: impl Fn(&Value) -> bool) {
        let (mut client, start) = (master(self.server()), Instant::now());
        eventually(what, || {
            self.diagnosis = client.call("pg_diagnose", json!({}));
            assert!(start.elapsed() < PATIENCE / 3, "{what}: {}", self.diagnosis);
            holds(&self.diagnosis)
        });
    }
}
