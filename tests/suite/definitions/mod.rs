//! What `pg_definition` writes must make the same object again, with pg_dump as the judge.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{BIN, Cluster, Database, VERSION, database, driver};
use crate::support::relay::Relay;
use crate::support::run;
use serde_json::json;
use std::process::Command;

/// Every object that is not a part of another.
const NAMES: &str = "
    SELECT oid::regclass::text FROM pg_class c WHERE relnamespace IN (TABLE ours) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND relkind = 'S' AND refobjsubid > 0)
    UNION SELECT oid::regtype::text FROM pg_type WHERE typnamespace IN (TABLE ours)
        AND (typtype IN ('d', 'e', 'r') OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))
    UNION SELECT format('%s.%I', pronamespace::regnamespace, proname) FROM pg_proc
        WHERE pronamespace IN (TABLE ours) AND (prolang <> 12 OR prokind = 'a')";

pub fn dump(database: &Database) -> Vec<String> {
    let port = database.cluster.port.to_string();
    let arguments = ["--schema-only", "-h", "127.0.0.1", "-U", "postgres", "-p", &port, &database.name];
    let text = run(Command::new(BIN.join("pg_dump")).env_clear().args(arguments));
    // The lines for psql hold a random key.
    text.lines().filter(|line| !line.starts_with('\\') || !line.contains("restrict")).map(str::to_owned).collect()
}

#[track_caller]
fn assert_same(original: &[String], copy: &[String]) {
    let same = original.iter().zip(copy).take_while(|(a, b)| a == b).count();
    let around = |lines: &[String]| lines[same.saturating_sub(5)..lines.len().min(same + 8)].join("\n");
    assert!(original == copy, "the original has\n{}\n\nand the copy\n{}", around(original), around(copy));
}

fn definition(client: &mut Client, name: &str) -> String {
    let result = client.call("pg_definition", json!({"name": name}));
    result["definition"].as_str().unwrap_or_else(|| panic!("{name}: {result}")).to_owned()
}

/// Runs each whole, as soon as what it needs exists.
fn run_in_any_order(database: &Database, mut scripts: Vec<String>) {
    let mut connection = driver(database.cluster.port, &database.name);
    while !scripts.is_empty() {
        let (count, mut errors) = (scripts.len(), Vec::new());
        scripts.retain(|script| {
            let error = connection.batch_execute(script).err();
            errors
                .extend(error.as_ref().map(|error| format!("{script}\n{:?}", error.as_db_error().unwrap().message())));
            error.is_some()
        });
        assert!(scripts.len() < count, "{}", errors.join("\n\n"));
    }
}

/// The lines that this version can run.
pub fn for_version(sql: &str, version: u32) -> Vec<&str> {
    let least = |line: &str| line.rsplit_once("-- since ").and_then(|(_, major)| major.parse::<u32>().ok());
    sql.lines().filter(|line| least(line).unwrap_or(0) * 10000 <= version).collect()
}

/// Adds the tablespace and the roles that the awkward objects need.
pub fn prepared(cluster: Cluster) -> Cluster {
    run(cluster.scratch.command("mkdir").arg("elsewhere"));
    cluster.sql(&format!("CREATE TABLESPACE elsewhere LOCATION '{}/elsewhere'", cluster.scratch.path.display()));
    cluster.sql(r#"CREATE ROLE reader LOGIN; CREATE ROLE writer; CREATE ROLE "Own=er/""";"#);
    cluster
}

pub fn awkward_database(cluster: &Cluster, version: u32) -> Database<'_> {
    let database = cluster.database("");
    database.sql(include_str!("surroundings.sql"));
    database.sql(&for_version(include_str!("awkward.sql"), version).join("\n"));
    database
}

#[test]
fn awkward_objects_are_rebuilt_to_dump_the_same() {
    if *VERSION < 120000 {
        let result = database().launch().start().call("pg_definition", json!({"name": "pg_class"}));
        return assert_like!(result, {"error": "~needs PostgreSQL 12"});
    }
    let cluster = prepared(Cluster::start(""));
    let (original, copy) = (awkward_database(&cluster, *VERSION), cluster.database(""));
    copy.sql(include_str!("surroundings.sql"));
    let expected = dump(&original);

    let mut client = original.launch().env("PG_USERNAME", "reader").start();
    let ours = "SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema'";
    let names = original.sql(&format!("WITH ours AS ({ours}) {NAMES}"));
    assert!(names.lines().count() > 35, "{names}");
    run_in_any_order(&copy, names.lines().map(|name| definition(&mut client, name)).collect());
    assert_same(&expected, &dump(&copy));

    for (name, removal) in [
        ("app.\"Item lower\"", "DROP INDEX app.\"Item lower\""),
        ("app.item_pkey", "ALTER TABLE app.item DROP CONSTRAINT item_pkey"),
        ("app.item.touch", "DROP TRIGGER touch ON app.item"),
        ("app.twice(text, int4[])", "DROP FUNCTION app.twice(text, int[])"),
        ("app.item_id_seq", "DROP SEQUENCE app.item_id_seq CASCADE"),
        ("app.item_number_seq", "ALTER TABLE app.item ALTER number DROP IDENTITY"),
    ] {
        copy.sql(&format!("{removal}; {}", definition(&mut client, name)));
    }
    copy.sql("ALTER TABLE app.item ALTER id SET DEFAULT nextval('app.item_id_seq')");
    assert_same(&expected, &dump(&copy));
}

#[test]
fn a_long_definition_comes_in_masked_parts_of_two_round_trips() {
    let database = database();
    let body = "PERFORM 'é' WHERE password = 'hunter2';\n".repeat(200);
    database
        .sql(&format!("CREATE FUNCTION long(password text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body} END $$"));
    let whole = database.launch().start().call("pg_definition", json!({"name": "long"}));
    let Some(whole) = whole["definition"].as_str() else { return assert!(*VERSION < 120000, "{whole}") };
    assert_eq!(whole.matches("'[masked]'").count(), 200);

    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).env("PG_MAX_RESULT_CHARS", 2000).start();
    let (mut joined, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let part = client.call("pg_definition", json!({"name": "long", "offset": offset}));
        joined += part["definition"].as_str().unwrap();
        offset = part["next_offset"].clone();
        assert_eq!(part["truncated"] == true, !offset.is_null());
    }
    assert_eq!(joined, whole);
    assert_eq!(relay.round_trips(&mut client, "pg_definition", &json!({"name": "long(text)"})), 2);
}
