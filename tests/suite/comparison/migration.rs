//! A migration, run through `pg_migrate`, must give the other side's dump, or declare what it leaves. Its undo must give
//! the first one.

use super::{differences, is_too_old, mutations, rich_database};
use crate::definitions::{dump, for_version, prepared};
use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Cluster, Database, VERSION, database, driver};
use serde_json::{Value, json};

/// The changes that a migration does not write in full, in one direction or in both, by a part of their text.
const DECLARED: &[&str] = &[
    "DROP SCHEMA",
    "FOREIGN TABLE",
    "DROP TABLE app.remark",
    "GRANT EXECUTE ON FUNCTION",
    "ALTER SERVER",
    "USER MAPPING",
];

fn copy_of<'a>(original: &Database<'a>) -> Database<'a> {
    // The server waits a few seconds for the connections of clients that have just ended.
    original.cluster.database(&format!("TEMPLATE {}", original.name))
}

fn start(database: &Database) -> Client {
    database.launch().with("PG_MAX_RESULT_CHARS=200000 PG_UNMASK=*").start()
}

fn confirmed(client: &mut Client, tool: &str, mut arguments: Value) -> Value {
    let mut outcome = client.call(tool, arguments.clone());
    while let Some(token) = outcome.get("confirm").cloned() {
        arguments["confirm"] = token;
        outcome = client.call(tool, arguments.clone());
    }
    outcome
}

#[track_caller]
fn run(client: &mut Client, result: &Value) -> Value {
    let script = result["migration"].as_str().unwrap_or_else(|| panic!("{result}"));
    if script.is_empty() {
        return Value::Null;
    }
    let outcome = confirmed(client, "pg_migrate", json!({"sql": script}));
    let line = outcome["line"].as_u64().and_then(|line| script.lines().nth(line as usize - 1));
    assert!(outcome.get("error").is_none(), "{outcome}\n{line:?}\n{script}");
    outcome
}

/// Undoes a write on `copy`, which must then be like `original` again, apart from a column order that the undo reports.
/// Only an operator class, and a type that has a cast, cannot be made again.
#[track_caller]
fn assert_undone(client: &mut Client, written: &Value, [copy, original]: [&Database; 2], what: &str) {
    let mut undone = Value::Null;
    let is_known_limit = |reason: &str| reason.starts_with("OPERATOR CLASS") || reason.contains("It is needed by cast");
    if written["undo_unavailable"].as_str().is_some_and(is_known_limit) {
        return;
    }
    if written["undo_unavailable"].as_str().is_none_or(|reason| !reason.contains("changed no")) && !written.is_null() {
        assert!(written["undo"].is_string(), "{what}\n{written}");
        undone = confirmed(client, "pg_undo", json!({"id": written["undo"]}));
        assert!(undone.get("error").is_none(), "{what}\n{undone}");
    }
    let mut dumps = [copy, original].map(dump_with_sorted_grants);
    for left in undone["left_different"].as_array().into_iter().flatten() {
        assert_eq!(left["differs"], json!(["column order"]), "{what}\n{undone}");
        for lines in &mut dumps {
            lines.iter_mut().for_each(|line| line.truncate(line.trim_end_matches(',').len()));
            lines.sort();
        }
    }
    assert!(dumps[0] == dumps[1], "the undo of {what}\n{:#?}", only_in_each(&dumps[0], &dumps[1]));
}

fn only_in_each(one: &[String], other: &[String]) -> [Vec<String>; 2] {
    [(one, other), (other, one)].map(|(these, those)| these.iter().filter(|it| !those.contains(it)).cloned().collect())
}

/// The order of grants in a dump is the order in which they were given, which means nothing.
fn dump_with_sorted_grants(database: &Database) -> Vec<String> {
    let mut lines = dump(database);
    lines.chunk_by_mut(|a, b| a.starts_with("GRANT") && b.starts_with("GRANT")).for_each(<[String]>::sort);
    lines
}

/// Migrates a copy of `from`, and returns what was declared.
fn migrate_copy(from: &Database, to: &Database, what: &str) -> Option<Value> {
    let copy = copy_of(from);
    let mut client = start(&copy);
    let result = client.call("pg_compare", json!({"other_database": to.name, "migration": true}));
    let written = run(&mut client, &result);
    let [reached, wanted] = [&copy, to].map(dump_with_sorted_grants);
    let Some(declared) = result.get("not_in_migration") else {
        let lines = only_in_each(&reached, &wanted);
        assert!(reached == wanted, "{what}\n{lines:#?}\n{}", result["migration"].as_str().unwrap());
        assert_undone(&mut client, &written, [&copy, from], what);
        return None;
    };
    assert_ne!(reached, wanted, "{what}: {declared}");
    let declared: Vec<String> =
        declared.as_array().unwrap().iter().map(|it| it["object"].as_str().unwrap().to_lowercase()).collect();
    for left in differences(&client.call("pg_compare", json!({"other_database": to.name}))) {
        assert!(declared.iter().any(|it| left.to_lowercase().starts_with(it)), "{what}: {left} is not in {declared:?}");
    }
    result.get("not_in_migration").cloned()
}

/// Deals the changes into groups of `size`, and migrates across each group in both directions.
fn migrate_across_groups(size: usize) {
    let cluster = prepared(Cluster::start(""));
    let original = rich_database(&cluster, *VERSION);
    original.sql(include_str!("chain.sql"));
    let further = include_str!("changes.txt").lines().filter(|line| !line.starts_with('#'));
    let mut changes: Vec<&str> = mutations(*VERSION).iter().map(|it| it.sql).chain(further).collect();
    fastrand::Rng::with_seed(21 + u64::from(*VERSION)).shuffle(&mut changes);
    let (declared, written): (Vec<&str>, Vec<&str>) =
        changes.iter().partition(|sql| DECLARED.iter().any(|it| sql.contains(it)));
    let groups = written.chunks(size).map(|it| (it, false)).chain(declared.chunks(size).map(|it| (it, true)));
    for (group, is_declared) in groups {
        let changed = copy_of(&original);
        for sql in group {
            driver(cluster.port, &changed.name).batch_execute(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        }
        let what = group.join("\n");
        let declares = [migrate_copy(&original, &changed, &what), migrate_copy(&changed, &original, &what)];
        assert_eq!(declares.iter().any(Option::is_some), is_declared, "{what}\n{declares:?}");
        if !is_declared {
            let copy = copy_of(&original);
            let mut client = start(&copy);
            let written = run(&mut client, &json!({"migration": group.join("\n;")}));
            assert_undone(&mut client, &written, [&copy, &original], &what);
        }
    }
}

#[test]
fn changes_in_combination_are_migrated_both_ways_or_declared() {
    if !is_too_old() {
        migrate_across_groups(24);
    }
}

#[test]
#[ignore = "takes minutes"]
fn each_change_alone_is_migrated_both_ways_or_declared() {
    if !is_too_old() {
        migrate_across_groups(1);
    }
}

#[test]
fn awkward_objects_are_made_from_nothing_and_dropped_again() {
    if is_too_old() {
        return;
    }
    let cluster = prepared(Cluster::start(""));
    let (full, bare) = (crate::definitions::awkward_database(&cluster, *VERSION), cluster.database(""));
    bare.sql(include_str!("../definitions/surroundings.sql"));
    full.sql("DROP FOREIGN TABLE app.remote");
    assert_eq!(migrate_copy(&bare, &full, "making"), None);
    assert_eq!(migrate_copy(&full, &bare, "dropping"), None);
}

#[test]
fn other_objects_take_their_turn_among_tables_and_functions() {
    if is_too_old() {
        return;
    }
    let cluster = Cluster::start("");
    let script = for_version(include_str!("turns.sql"), *VERSION).join("\n");
    let (made, changes) = script.split_once("-- Changes.").unwrap();
    let [bare, first, second] = [(); 3].map(|()| cluster.database(""));
    first.sql(made);
    second.sql(made);
    second.sql(changes);
    for (from, to) in [(&bare, &first), (&bare, &second), (&first, &second), (&second, &first), (&second, &bare)] {
        assert_eq!(migrate_copy(from, to, &format!("{} to {}", from.name, to.name)), None);
    }
    first.sql(
        "CREATE FUNCTION by_size(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 0';
         CREATE OPERATOR CLASS sized FOR TYPE int USING btree AS OPERATOR 3 <~>, FUNCTION 1 by_size(int, int);
         CREATE INDEX ON doc (id sized)",
    );
    assert_eq!(migrate_copy(&first, &bare, "dropping"), None);
    let result = start(&bare).call("pg_compare", json!({"other_database": first.name, "migration": true}));
    assert_like!(result, {"not_in_migration": [{"object": "~OPERATOR CLASS"}, {"object": "~OPERATOR FAMILY"}]});
}

#[test]
fn a_new_column_that_rows_would_refuse_is_pointed_out() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    this.sql("CREATE TABLE t ()");
    other.sql("CREATE TABLE t (a int NOT NULL, b int NOT NULL DEFAULT 1); CREATE TABLE u (a int NOT NULL)");
    let result = start(&this).call("pg_compare", json!({"other_database": other.name, "migration": true}));
    assert_like!(result, {"cautions": ["~public.t.a is NOT NULL without a default"]});
}

#[test]
fn rows_stay_and_steps_that_lose_data_are_marked() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    this.sql(
        "CREATE TABLE t (id int, old text, price numeric); CREATE TABLE gone (); INSERT INTO t VALUES (7, 'x', 1.25)",
    );
    other.sql("CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, price numeric(4,1), new text)");
    let mut client = start(&this);
    let result = client.call("pg_compare", json!({"other_database": other.name, "migration": true}));
    let marked = result["migration"].as_str().unwrap().split("-- Loses data:\n").skip(1);
    let mut marked: Vec<&str> = marked.filter_map(|rest| rest.lines().next()).collect();
    marked.sort();
    let retype = "ALTER TABLE public.t ALTER price TYPE numeric(4,1);";
    assert_eq!(marked, [retype, "ALTER TABLE public.t DROP COLUMN old;", "DROP TABLE public.gone;"]);
    assert_like!(result, {"steps_that_lose_data": 3, "not_in_migration": "!", "cautions": "!"});
    run(&mut client, &result);
    assert_eq!(
        this.sql("INSERT INTO t DEFAULT VALUES; SELECT string_agg(t::text, ' ' ORDER BY id) FROM t"),
        "(7,1.3,) (8,,)"
    );
}

#[test]
fn a_long_or_secret_script_goes_to_a_file_or_is_refused() {
    if is_too_old() {
        return;
    }
    let long: String = (0..40).map(|number| format!("CREATE TABLE t{number} (n int);")).collect();
    let secret = "CREATE TABLE api_keys (value text DEFAULT 'hunter2')";
    for (sql, problem) in [(long.as_str(), "~does not fit"), (secret, "~holds a masked value")] {
        let (this, other, directory) = (database(), database(), tempfile::tempdir().unwrap());
        other.sql(sql);
        let launch = || this.launch().env("PG_MAX_RESULT_CHARS", 2000);
        let arguments = json!({"other_database": other.name, "migration": true});
        assert_like!(launch().start().call("pg_compare", arguments.clone()), {"error": problem, "hint": "~PG_EXPORT_DIR"});
        let path = directory.path().display();
        let mut client = launch().env("PG_EXPORT_DIR", &path).env("PG_SCRIPT_DIR", &path).start();
        let result = client.call("pg_compare", arguments);
        assert_like!(result, {"note": problem, "migration": "!"});
        let tools = launch()
            .env("PG_EXPORT_DIR", &path)
            .start()
            .initialize("2025-11-25", json!({}))
            .request("tools/list", json!({}));
        let tool = tools["result"]["tools"].as_array().unwrap().iter().find(|it| it["name"] == "pg_compare");
        assert_eq!(tool.unwrap()["annotations"]["readOnlyHint"], false);
        assert_like!(client.call("pg_migrate", json!({"file": result["file"]})), {"error": "!"});
        assert_eq!(dump(&this), dump(&other));
    }
}

#[test]
fn two_schemas_of_one_database_are_compared_and_made_alike() {
    if is_too_old() {
        return;
    }
    let (both, wanted) = (database(), database());
    let start_of = |s: &str| {
        format!(
            "CREATE SCHEMA {s}; CREATE TYPE {s}.e AS ENUM ('b.x'); CREATE TABLE {s}.t (id serial PRIMARY KEY, e {s}.e);"
        )
    };
    let rest_of = |s: &str| {
        format!(
            "CREATE TABLE {s}.u (id serial, t int REFERENCES {s}.t, note text DEFAULT 'b.t'); CREATE VIEW {s}.v AS SELECT e FROM {s}.t;
             CREATE FUNCTION {s}.f({s}.e) RETURNS bigint LANGUAGE sql SET search_path = {s} AS 'SELECT count(*) FROM {s}.t';"
        )
    };
    let all_of = |schema| start_of(schema) + &rest_of(schema);
    both.sql(&(start_of(r#""A a""#) + &all_of("b")));
    wanted.sql(&(all_of(r#""A a""#) + &all_of("b")));
    let mut client = start(&both);
    let mut arguments = json!({"schema": "A a", "other_schema": "b"});
    let missing = [r#"function "A a".f("A a".e)"#, r#"table "A a".u"#, r#"view "A a".v"#];
    assert_eq!(differences(&client.call("pg_compare", arguments.clone())), missing);
    arguments["migration"] = true.into();
    let result = client.call("pg_compare", arguments);
    run(&mut client, &result);
    assert_eq!(dump(&both), dump(&wanted));
    assert_like!(client.call("pg_compare", json!({"other_schema": "b"})), {"error": "~needs schema"});
    assert_like!(client.call("pg_compare", json!({"schema": "b", "other_schema": "c"})), {"error": "~has no schema c"});
}

#[test]
fn what_no_order_or_statement_can_give_is_declared() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    this.sql(
        "CREATE TABLE t (n int); CREATE SCHEMA elsewhere; CREATE VIEW elsewhere.v AS SELECT n FROM t;
         CREATE TABLE swapped (a int, b int)",
    );
    other.sql(
        "CREATE TABLE t (n bigint); CREATE TABLE swapped (b int, a int); CREATE TABLE own (n int);
         CREATE FUNCTION f(own) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN END'; CREATE INDEX ON own (f(own))",
    );
    let result =
        start(&this).call("pg_compare", json!({"other_database": other.name, "schema": "public", "migration": true}));
    assert_like!(result, {"not_in_migration": [
        {"object": "COLUMN public.t.n", "reason": "~elsewhere.v"},
        {"reason": "~need each other"},
        {"object": "TABLE public.swapped", "reason": "~column order"},
    ]});
}
