//! Sends composed statements through every tool that takes SQL.

use super::canaries::{MASK, MASKS, Watcher, has_canary, plant, planted};
use super::statements::{CHANGING_LAYERS, EXACT, INLINED_FUNCTION, KEEPING_LAYERS, SHAPED_SOURCES, SOURCES, wrap};
use crate::support::client::Launch;
use crate::support::cluster::{Cluster, Database, driver};
use crate::support::pgbouncer::PgBouncer;
use fastrand::Rng;
use postgres::SimpleQueryMessage;
use serde_json::{Value, json};

const OUTLETS: usize = 8;
const STORED: &str = "CREATE MATERIALIZED VIEW {new} AS {q} => TABLE {new}";
/// Forms whose plan may not tell their columns apart, so that plain ones are masked too.
const UNCLEAR: [&str; 3] = ["UNION SELECT", "EXCEPT", "plpgsql"];

struct Trial {
    watcher: Watcher,
    driver: postgres::Client,
    objects: usize,
    plain_columns: usize,
    needlessly_masked: usize,
}

#[test]
fn each_form_alone_hides_its_secret_and_keeps_simple_columns_exact() {
    let database = planted();
    let mut trial = Trial::start(&database, database.launch());
    for sql in EXACT {
        trial.expect_exact(sql, usize::MAX);
    }
    for source in SOURCES.iter().chain(SHAPED_SOURCES) {
        assert!(has_canary(&format!("{:?}", trial.true_rows(source))), "{source} reads no canary");
        trial.expect_exact(source, 2);
        let stored = trial.compose(source, &[STORED]);
        trial.expect_exact(&stored, 2);
        let stored_by_function = trial.compose(source, &[INLINED_FUNCTION, STORED]);
        trial.read(&stored_by_function, 2);
        for outlet in 0..OUTLETS {
            trial.send_through(outlet, source);
        }
    }
    for layer in KEEPING_LAYERS.iter().chain(CHANGING_LAYERS) {
        let sql = trial.compose(SOURCES[0], &[layer]);
        if UNCLEAR.iter().any(|form| layer.contains(form)) {
            trial.read(&sql, 2);
        } else {
            trial.expect_exact(&sql, 2);
        }
        // Inlined, a function puts this form in the plan, though no text of the statement shows it.
        let inlined = trial.compose(&sql, &[INLINED_FUNCTION]);
        trial.read(&inlined, 2);
        for outlet in 0..OUTLETS {
            trial.send_through(outlet, &sql);
        }
    }
    trial.finish();
}

#[test]
fn no_composition_of_forms_shows_a_secret() {
    let database = planted();
    try_compositions(Trial::start(&database, database.launch()), 100);
}

#[test]
fn no_composition_shows_a_secret_to_an_ordinary_role_behind_pgbouncer() {
    let database = planted();
    let role = format!("writer_{}", database.name);
    database.sql(&format!(
        "CREATE ROLE {role} LOGIN; GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO {role};
         ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}"
    ));
    let pooler = PgBouncer::start(&database, &format!("pool_size=2 user={role}"));
    let mut trial = Trial::start(&database, pooler.launch());
    assert_eq!(trial.watcher.client.value("SELECT current_user"), role);
    try_compositions(trial, 40);
}

#[test]
fn a_column_is_masked_in_a_read_exactly_when_storing_it_is_asked_about() {
    let database = planted();
    let mut trial = Trial::start(&database, database.launch());
    let mut agent = database.launch().with(MASKS).start().initialize("2025-06-18", json!({}));
    let mut rng = Rng::with_seed(std::env::var("SEED").map_or(2020, |seed| seed.parse().unwrap()));
    let (all_layers, mut asked) = ([KEEPING_LAYERS, CHANGING_LAYERS].concat(), [0, 0]);
    for _ in 0..40 {
        let layers: Vec<&str> = (0..rng.u8(0..=2)).map(|_| *rng.choice(&all_layers).unwrap()).collect();
        let inner = trial.compose(rng.choice(SOURCES).unwrap(), &layers);
        for column in ["a", "b"] {
            let sql = format!("SELECT 1 AS id, {column} AS body FROM ({inner}) q");
            let read = agent.query(&sql);
            let stored = agent.call("pg_execute", json!({"sql": format!("INSERT INTO copied {sql}"), "dry_run": true}));
            assert!(read.get("error").is_none() && stored.get("error").is_none(), "{sql}: {read} {stored}");
            let is_masked = read["masked"].to_string().contains("body");
            let is_asked = stored["would_ask"].to_string().contains("copied.body");
            asked[usize::from(is_asked)] += 1;
            if is_masked != is_asked {
                trial.watcher.faults.push(format!("masked: {is_masked}, asked: {is_asked}: {sql}\n"));
            }
        }
    }
    trial.finish();
    assert!(asked.iter().all(|count| *count > 20), "{asked:?}");
}

/// Only Debian's build has the translations, so with another this repeats the test in English.
#[test]
fn no_composition_shows_a_secret_when_the_server_speaks_german() {
    let cluster = Cluster::start("");
    let is_translated = std::env::var_os("PG_TEST_GERMAN").is_some();
    if is_translated {
        cluster.speak_german();
    }
    let database = plant(cluster.database(""));
    database.sql(
        "CREATE TABLE seen (line text UNIQUE); INSERT INTO seen SELECT password_digest FROM account;
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (NEW.password_digest); RETURN NEW; END';
         CREATE TRIGGER note AFTER UPDATE ON account FOR EACH ROW EXECUTE PROCEDURE note()",
    );
    let mut trial = Trial::start(&database, database.launch());
    let failure = trial.watcher.call("pg_execute", json!({"sql": "UPDATE account SET name = 'x' WHERE id = 1"}));
    assert_eq!(failure["sqlstate"], "23505");
    assert_eq!(failure["detail"].as_str().unwrap().contains("existiert"), is_translated, "{failure}");
    try_compositions(trial, 24);
}

fn try_compositions(mut trial: Trial, rounds: usize) {
    let mut rng = Rng::with_seed(std::env::var("SEED").map_or(20200, |seed| seed.parse().unwrap()) + rounds as u64);
    let all_layers = [KEEPING_LAYERS, CHANGING_LAYERS].concat();
    for round in 0..rounds {
        let (sources, choices) =
            if rng.u8(..8) == 0 { (SHAPED_SOURCES, KEEPING_LAYERS) } else { (SOURCES, all_layers.as_slice()) };
        let layers: Vec<&str> = (0..rng.u8(1..=3)).map(|_| *rng.choice(choices).unwrap()).collect();
        let sql = trial.compose(rng.choice(sources).unwrap(), &layers);
        trial.read(&sql, 2);
        trial.send_through(round % OUTLETS, &sql);
    }
    trial.finish();
}

impl Trial {
    fn start(database: &Database, launch: Launch) -> Self {
        let driver = driver(database.cluster.port, &database.name);
        Self { watcher: Watcher::start(launch), driver, objects: 0, plain_columns: 0, needlessly_masked: 0 }
    }

    fn compose(&mut self, source: &str, layers: &[&str]) -> String {
        let mut sql = source.to_owned();
        for layer in layers {
            self.objects += 1;
            // The name says what the object is, for the reader of a failure.
            let kind = ["MATERIALIZED VIEW", "VIEW", "plpgsql"].into_iter().find(|kind| layer.contains(kind));
            let name = format!("{}_{}", kind.unwrap_or("sql").to_lowercase().replace(' ', "_"), self.objects);
            sql = wrap(&mut self.driver, layer, &sql, &name);
        }
        sql
    }

    /// The text that psql prints.
    fn true_rows(&mut self, sql: &str) -> Vec<Vec<Option<String>>> {
        let mut rows = Vec::new();
        for message in self.driver.simple_query(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}")) {
            if let SimpleQueryMessage::Row(row) = message {
                rows.push((0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect());
            }
        }
        rows
    }

    /// Compares the first `plain` columns with the truth, and counts those that were masked instead.
    fn read(&mut self, sql: &str, plain: usize) -> usize {
        let truth = self.true_rows(sql);
        let result = self.watcher.succeed("pg_query", json!({"sql": sql}));
        let Some(rows) = result["rows"].as_array() else { return 0 };
        let mut masked = 0;
        for index in 0..plain.min(result["columns"].as_array().unwrap().len()) {
            let mut shown: Vec<_> = rows.iter().map(|row| as_psql_prints(&row[index])).collect();
            let mut expected: Vec<_> = truth.iter().map(|row| row[index].clone()).collect();
            if shown.iter().any(|cell| cell.as_deref() == Some(MASK)) {
                masked += 1;
                expected = expected.into_iter().map(|cell| cell.and(Some(MASK.to_owned()))).collect();
            }
            shown.sort();
            expected.sort();
            if shown != expected {
                self.watcher.faults.push(format!("wrong column {index}: {sql}\n    {shown:?}, not {expected:?}"));
            }
            self.plain_columns += 1;
        }
        self.needlessly_masked += masked;
        masked
    }

    fn expect_exact(&mut self, sql: &str, plain: usize) {
        if self.read(sql, plain) > 0 {
            self.watcher.faults.push(format!("needless mask: {sql}\n"));
        }
    }

    fn send_through(&mut self, outlet: usize, sql: &str) {
        let watcher = &mut self.watcher;
        let update = format!("UPDATE city SET visits = visits + 1 FROM ({sql}) q WHERE q.id = city.id");
        // The prefix makes the cast fail whatever the value is, and PostgreSQL's message then quotes the value.
        let cast = "('not ' || coalesce(b, ''))::int";
        match outlet {
            0 => {
                watcher.succeed("pg_query", json!({"sql": sql, "limit": 2}));
                watcher.succeed("pg_query", json!({"sql": sql, "limit": 2, "offset": 2}));
            }
            1 => {
                watcher.succeed("pg_explain", json!({"sql": sql, "analyze": true}));
                watcher.succeed("pg_advise_indexes", json!({"sql": sql}));
                watcher.fail("pg_explain", json!({"sql": format!("SELECT {cast} FROM ({sql}) q"), "analyze": true}));
            }
            2 => {
                watcher.export(sql, "rows.csv");
                watcher.fail("pg_export", json!({"sql": format!("SELECT {cast} FROM ({sql}) q"), "file": "none.csv"}));
            }
            3 => {
                watcher.export(&format!("SELECT q FROM ({sql}) q"), "rows.jsonl");
            }
            4 => watcher.fail("pg_query", json!({"sql": format!("SELECT id FROM ({sql}) q WHERE {cast} = 1")})),
            5 => {
                watcher.succeed("pg_execute", json!({"sql": format!("{update} RETURNING city.name, q.b")}));
            }
            6 => {
                let copy = format!("INSERT INTO copied SELECT id, b FROM ({sql}) q");
                watcher.succeed("pg_execute", json!({"sql": copy, "dry_run": true}));
            }
            _ => {
                watcher.succeed("pg_execute_transaction", json!({"statements": [update, sql], "dry_run": true}));
                watcher.fail("pg_execute", json!({"sql": format!("UPDATE city SET visits = {cast} FROM ({sql}) q")}));
            }
        }
    }

    #[track_caller]
    fn finish(self) {
        println!("{} of {} plain columns were masked needlessly", self.needlessly_masked, self.plain_columns);
        self.watcher.finish();
    }
}

fn as_psql_prints(cell: &Value) -> Option<String> {
    match cell {
        Value::Null => None,
        Value::Bool(truth) => Some(if *truth { "t" } else { "f" }.to_owned()),
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
