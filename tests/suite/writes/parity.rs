//! A write gets the same verdict, effects and undo, whichever tool it comes through.

use super::application::ordinary_role;
use super::trial::seeds;
use crate::support::audit::AuditFile;
use crate::support::client::Client;
use crate::support::cluster::{database, driver};
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const SCHEMA: &str = "\
    CREATE TABLE item (id serial PRIMARY KEY, n int, price numeric(8, 2) DEFAULT 1.25 CONSTRAINT paid CHECK (price > 0));
    CREATE TABLE part (id int PRIMARY KEY, n int, item int REFERENCES item ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE keyless (id int, n int); CREATE TABLE watched (id int PRIMARY KEY, n int);
    CREATE TABLE log (what text); CREATE TABLE vacant (id int, n int); CREATE INDEX by_item ON part (item);
    INSERT INTO item (n) SELECT generate_series(1, 200); INSERT INTO part SELECT g, g, g % 4 + 1 FROM generate_series(1, 200) g;
    INSERT INTO keyless SELECT id, n FROM item; INSERT INTO watched TABLE keyless; CREATE VIEW items AS SELECT id, n FROM item;
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (TG_OP); RETURN NULL; END';
    CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON watched FOR EACH ROW EXECUTE PROCEDURE note();
    CREATE FUNCTION purge(int) RETURNS void LANGUAGE sql AS 'DELETE FROM keyless WHERE id <= $1';
    CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'TRUNCATE keyless'; ANALYZE item; ANALYZE part";

/// On both sides of ten rows, of the test's `PG_CONFIRM_ROWS`, and of 90% of a table.
const SIZES: [u32; 7] = [0, 1, 10, 11, 40, 120, 200];
const TABLES: [&str; 4] = ["item", "part", "keyless", "watched"];

/// `@` stands for a table, and `#` for a number of rows.
const ROW_CHANGES: &[&str] = &[
    "UPDATE @ SET n = n + 1 WHERE id <= #",
    "DELETE FROM @ WHERE id > 200 - #",
    "INSERT INTO @ (id, n) SELECT 1000 + g, g FROM generate_series(1, #) g",
    "WITH gone AS (DELETE FROM @ WHERE id > 200 - # RETURNING id) SELECT count(*) FROM gone",
    "INSERT INTO watched SELECT 195 + g, 0 FROM generate_series(1, #) g ON CONFLICT (id) DO UPDATE SET n = 0",
    "UPDATE items SET n = 0 WHERE id <= #",
    "DELETE FROM item WHERE id = 1",
    "UPDATE item SET id = id + 500 WHERE id <= 3",
    "DO $$ BEGIN UPDATE @ SET n = -n WHERE id <= #; END $$",
    "DO $$ BEGIN EXECUTE concat('DELETE FROM @ WHERE id > 200 - #'); END $$",
    "SELECT purge(#)",
];

const OTHERS: &[&str] = &[
    "UPDATE item SET price = 0 WHERE id = 1",
    "CREATE TABLE copy AS SELECT * FROM @",
    "CREATE INDEX ON @ (n)",
    "ALTER TABLE @ ADD extra int",
    "ALTER TABLE @ DROP n CASCADE",
    "ALTER TABLE vacant DROP n",
    "ALTER TABLE @ RENAME TO renamed",
    "ALTER TABLE item ALTER price TYPE numeric(12, 2)",
    "ALTER TABLE item ALTER price TYPE int",
    "ALTER TABLE item DROP CONSTRAINT paid",
    "ALTER TABLE watched DISABLE TRIGGER note",
    "GRANT SELECT ON @ TO PUBLIC",
    "SELECT setval('item_id_seq', 1)",
    "DROP TABLE @ CASCADE",
    "DROP TABLE vacant",
    "DROP TABLE IF EXISTS absent",
    "DROP INDEX by_item",
    "DROP VIEW items",
    "DROP FUNCTION note() CASCADE",
    "TRUNCATE @ CASCADE",
    "TRUNCATE vacant",
    "SELECT wipe()",
    "DO $$ BEGIN DROP TABLE keyless; END $$",
    "DO $$ BEGIN CREATE TABLE work AS SELECT generate_series(1, 500) n; DELETE FROM work; DROP TABLE work; END $$",
    "DO $$ BEGIN ALTER TABLE vacant ADD extra int; DELETE FROM keyless WHERE id <= #; END $$",
];

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The reasons and effects of each question, and whether the write was said to be undoable.
    questions: Vec<(BTreeSet<String>, BTreeSet<String>, bool)>,
    error: Value,
    effects: BTreeSet<String>,
    has_undo: bool,
    dump: String,
}

struct Stage {
    session: postgres::Client,
    role: String,
    audit: AuditFile,
    client: Client,
}

#[test]
fn every_write_tool_gives_the_same_verdict_effects_and_undo() {
    let (database, audit) = (database(), AuditFile::new());
    let role = ordinary_role(&database);
    let launch = database.launch().env("PG_USERNAME", &role).env("PG_AUDIT_FILE", audit.path());
    let client = launch.env("PG_CONFIRM_ROWS", 100).start().initialize("2025-11-25", json!({}));
    let mut stage = Stage { session: driver(database.cluster.port, &database.name), role, audit, client };
    let mut differences = Vec::new();
    for seed in seeds(0..64) {
        let statements = generate(seed);
        let mut calls = vec![
            ("pg_execute_transaction", json!({"statements": statements})),
            ("pg_migrate", json!({"sql": statements.join(";\n")})),
        ];
        if let [sql] = &statements[..] {
            calls.push(("pg_execute", json!({"sql": sql})));
        }
        let outcomes: Vec<_> = calls.into_iter().map(|(tool, arguments)| (tool, stage.play(tool, arguments))).collect();
        if outcomes.iter().any(|(_, outcome)| *outcome != outcomes[0].1) {
            let lines: String = outcomes.iter().map(|(tool, outcome)| format!("\n  {tool}: {outcome:?}")).collect();
            differences.push(format!("Seed {seed}: {statements:?}{lines}"));
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

/// The first seeds take each statement in turn. Later ones put several into a call.
fn generate(seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let mut templates = Vec::new();
    match ROW_CHANGES.iter().chain(ROW_CHANGES).chain(OTHERS).nth(seed as usize) {
        Some(template) => templates.push(template),
        None => {
            templates.extend(rng.choose_multiple(ROW_CHANGES, 2));
            if rng.bool() {
                templates.push(rng.choice(OTHERS).unwrap());
            }
        }
    }
    let fill_in = |template: &&str| {
        template.replace('@', rng.choice(TABLES).unwrap()).replace('#', &rng.choice(SIZES).unwrap().to_string())
    };
    templates.into_iter().map(fill_in).collect()
}

fn members(list: &Value) -> BTreeSet<String> {
    list.as_array().into_iter().flatten().map(Value::to_string).collect()
}

impl Stage {
    fn play(&mut self, tool: &str, arguments: Value) -> Outcome {
        let role = &self.role;
        let reset = format!(
            "DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION {role}; SET ROLE {role}; {SCHEMA}; RESET ROLE"
        );
        self.session.batch_execute(&reset).unwrap();
        let before = self.dump();
        let (asked, result) = self.call_and_agree(tool, &arguments);
        assert!(result["committed"] == true || result["kind"] == "sql", "{tool} {arguments}: {result}");
        let outcome = Outcome {
            questions: asked
                .iter()
                .map(|it| (members(&it["reasons"]), members(&it["effects"]), it["undoable"] == true))
                .collect(),
            error: result["sqlstate"].clone(),
            effects: members(&self.audit.last_with_outcome(&mut self.client, "committed")["rows"]),
            has_undo: result.get("undo").is_some(),
            dump: self.dump(),
        };
        if let Some(id) = result.get("undo") {
            let (_, undone) = self.call_and_agree("pg_undo", &json!({"id": id}));
            assert_eq!(self.dump(), before, "after the undo of {tool} {arguments}: {undone}");
        }
        outcome
    }

    /// Gives the questions, and the result. Running may show more than the look ahead did, so there can be two.
    fn call_and_agree(&mut self, tool: &str, arguments: &Value) -> (Vec<Value>, Value) {
        let (mut questions, mut arguments) = (Vec::new(), arguments.clone());
        loop {
            let result = self.client.call(tool, arguments.clone());
            let Some(token) = result.get("confirm").filter(|_| questions.len() < 2) else { return (questions, result) };
            arguments["confirm"] = token.clone();
            questions.push(result);
        }
    }

    /// A digest of each table's rows, but for the log's.
    fn dump(&mut self) -> String {
        let digest = |table: &str| {
            format!(
                "SELECT left(md5(coalesce(string_agg(to_jsonb(t)::text, ' ' ORDER BY to_jsonb(t)), '')), 6) FROM {table} t"
            )
        };
        let tables =
            "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'log' ORDER BY 1";
        let mut dump = String::new();
        for row in self.session.query_typed(tables, &[]).unwrap() {
            let table: &str = row.get(0);
            dump +=
                &format!("{table} {} ", self.session.query_typed_one(&digest(table), &[]).unwrap().get::<_, &str>(0));
        }
        dump
    }
}
