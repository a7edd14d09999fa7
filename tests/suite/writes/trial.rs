//! One seed's schema, with the binary and a plain session beside it. Keeps the story that a failure must tell.

use super::application::Application;
use super::schema::Schema;
use super::state::State;
use super::statements::{FORMS, Generator, Write};
use crate::support::audit::AuditFile;
use crate::support::client::{Client, Launch, content};
use crate::support::cluster::{Database, driver};
use fastrand::Rng;
use serde_json::{Value, json};
use std::ops::Range;

const SHOWN_CHARS: usize = 1500;

pub struct Trial {
    pub schema: Schema,
    pub application: Option<Application>,
    pub rng: Rng,
    pub client: Client,
    pub audit: AuditFile,
    pub session: postgres::Client,
    seed: u64,
    story: Vec<String>,
    /// Where every sequence stands before each run of the current write.
    sequence_start: u32,
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("WRITE_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").expect("WRITE_SEEDS looks like 7..8");
    first.parse().unwrap()..end.parse().unwrap()
}

impl Trial {
    pub fn start(database: &Database, seed: u64) -> Self {
        Self::new(database, seed, None, database.launch())
    }

    /// With triggers and row security, and writes in every form. `launch` must log in as `role`.
    pub fn start_as(database: &Database, seed: u64, role: &str, launch: Launch) -> Self {
        Self::new(database, seed, Some(role), launch)
    }

    fn new(database: &Database, seed: u64, role: Option<&str>, launch: Launch) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut schema = Schema::generate(&mut rng);
        let application = role.map(|role| Application::add_to(&mut schema, role, &mut rng));
        let mut session = driver(database.cluster.port, &database.name);
        // Old rows must come back exactly even where the database's own settings print them loosely.
        let settings = match seed % 3 {
            0 => vec!["SET extra_float_digits = -3", "SET IntervalStyle = sql_standard", "SET DateStyle = 'SQL, DMY'"],
            _ => vec!["RESET ALL"],
        };
        let mut setup = format!("DROP SCHEMA public CASCADE; CREATE SCHEMA public; {}", State::SETTINGS);
        for setting in &settings {
            setup += &format!("ALTER DATABASE {} {setting};", database.name);
        }
        if let Err(error) = session.batch_execute(&(setup + &schema.sql)) {
            panic!("seed {seed}: {error:?}\n{}", schema.sql);
        }
        let audit = AuditFile::new();
        let client = launch.env("PG_AUDIT_FILE", audit.path()).start();
        let story = vec![format!("-- The database has: {}", settings.join("; "))];
        Self { schema, application, rng, client, audit, session, seed, story, sequence_start: 0 }
    }

    pub fn state(&mut self) -> State {
        State::read(&mut self.session, &self.schema)
    }

    pub fn generator<'a>(&'a mut self, state: &'a State) -> Generator<'a> {
        Generator { schema: &self.schema, state, rng: &mut self.rng }
    }

    pub fn next_write(&mut self, state: &State) -> Write {
        self.sequence_start += 100;
        let mut write = self.generator(state).write();
        if self.application.is_some() {
            write.form = self.rng.choice(FORMS).unwrap();
        }
        write
    }

    /// What PostgreSQL alone makes of the write: the tables after it, or its SQLSTATE. It is rolled back.
    pub fn rehearse(&mut self, write: &Write) -> Result<State, String> {
        self.rewind_sequences();
        let role = self.application.as_ref().map_or("NONE", |application| &application.role);
        let script = format!("BEGIN; SET ROLE {role}; {} SET CONSTRAINTS ALL IMMEDIATE; RESET ROLE", write.script());
        let outcome = self.session.batch_execute(&script);
        let outcome = outcome.map(|()| self.state());
        self.session.batch_execute("ROLLBACK").unwrap();
        outcome.map_err(|error| {
            let sqlstate = error.code().map_or("", |code| code.code());
            // Classes 21, 23 and 27 come from the data, as does a policy's refusal. Anything else is the generator's mistake.
            let is_from_data = ["21", "23", "27"].iter().any(|class| sqlstate.starts_with(class))
                || error.as_db_error().is_some_and(|error| error.message().contains("row-level security"));
            self.check(is_from_data, &format!("the generated SQL is not valid: {}{error:?}", write.script()));
            sqlstate.to_owned()
        })
    }

    pub fn begin_write(&mut self, write: &Write, dry_run: bool) {
        let (tool, arguments) = self.prepare(write, dry_run);
        self.begin(tool, arguments);
    }

    /// Gives the tool and its arguments. It must come before each run.
    pub fn prepare(&mut self, write: &Write, dry_run: bool) -> (&'static str, Value) {
        self.rewind_sequences();
        if let Some(sql) = write.preparation() {
            self.session.batch_execute(&sql).unwrap();
            self.note(format!("$ {sql}"));
        }
        write.call(dry_run)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.reply()
    }

    pub fn write(&mut self, write: &Write, dry_run: bool) -> Value {
        self.begin_write(write, dry_run);
        self.reply()
    }

    pub fn undo(&mut self, id: &Value, dry_run: bool) -> Value {
        self.call("pg_undo", json!({"id": id, "dry_run": dry_run}))
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.story.push(format!("> {tool} {arguments}"));
        self.client.begin_call(tool, arguments);
    }

    pub fn reply(&mut self) -> Value {
        let reply = self.client.receive();
        self.check(reply.get("result").is_some(), &format!("not a tool result: {reply}"));
        let result = content(&reply);
        let mut shown = result.clone();
        drop_rows(&mut shown);
        self.note(format!("= {shown}"));
        result
    }

    pub fn note(&mut self, line: String) {
        self.story.push(line);
    }

    /// No undo is promised for a row that row security hides, which a cascade can still change.
    pub fn changed_a_hidden_row(&self, before: &State, after: &State) -> bool {
        let mut hidden = self.application.iter().flat_map(|application| &application.hidden);
        let changes = before.changes(after);
        hidden.any(|id| changes.contains_key(id))
    }

    #[track_caller]
    pub fn check(&self, holds: bool, complaint: &str) {
        assert!(holds, "\n{}\n{}\n\nSeed {}: {complaint}", self.schema.sql, self.story.join("\n"), self.seed);
    }

    /// The tables must now hold just these values.
    #[track_caller]
    pub fn check_data(&mut self, wanted: &State, complaint: &str) {
        let found = self.state();
        let mut differences = String::new();
        for id in wanted.visible_changes(&found).into_keys() {
            let [found, wanted] = [&found, wanted].map(|state| state.text(id).unwrap_or("no row"));
            let table = self.schema.tables[id.0].name;
            differences += &format!("\n{table}\n   got: {found:.SHOWN_CHARS$}\nwanted: {wanted:.SHOWN_CHARS$}");
        }
        self.check(differences.is_empty(), &format!("{complaint}{differences}"));
    }

    /// Lets the rehearsal, the dry run and the real run draw the same numbers.
    fn rewind_sequences(&mut self) {
        let sql = format!("SELECT setval(oid, {}) FROM pg_class WHERE relkind = 'S'", self.sequence_start);
        self.session.batch_execute(&sql).unwrap();
    }
}

/// Returned and sampled rows can be very long, and would bury the rest of a reply.
fn drop_rows(result: &mut Value) {
    for name in ["rows", "before", "after"] {
        if let Some(member) = result.get_mut(name) {
            *member = "…".into();
        }
    }
    for part in result.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_rows(part);
    }
}
