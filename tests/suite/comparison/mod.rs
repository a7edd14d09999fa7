//! `pg_compare` must find each change and nothing else, with pg_dump as the judge.

mod migration;
mod rows;

use crate::definitions::{awkward_database, dump, for_version, prepared};
use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::client::{Client, Launch};
use crate::support::cluster::{Cluster, Database, VERSION, database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use crate::support::relay::Relay;
use serde_json::{Value, json};

struct Mutation {
    sql: &'static str,
    difference: Option<&'static str>,
}

fn mutations(version: u32) -> Vec<Mutation> {
    let lines = for_version(include_str!("mutations.txt"), version).into_iter().filter(|line| !line.starts_with('#'));
    let mutation = |line: &'static str| {
        let (sql, difference) = line.split(" -- ").next().unwrap().split_once(" =>").unwrap();
        Mutation { sql, difference: Some(difference.trim()).filter(|it| !it.is_empty()) }
    };
    let mutations: Vec<Mutation> = lines.map(mutation).collect();
    assert!(mutations.len() > 70);
    mutations
}

fn rich_database(cluster: &Cluster, version: u32) -> Database<'_> {
    let database = awkward_database(cluster, version);
    database.sql(include_str!("others.sql"));
    database
}

/// As `mutations.txt` names them, sorted.
fn differences(result: &Value) -> Vec<String> {
    let name = |entry: &Value| {
        assert_ne!(entry["this"], entry["other"], "{entry}");
        [&entry["object"], &entry["aspect"]].iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join(": ")
    };
    let mut names: Vec<String> =
        result["differences"].as_array().unwrap_or_else(|| panic!("{result}")).iter().map(name).collect();
    names.sort();
    names
}

fn expected<'a>(mutations: impl IntoIterator<Item = &'a Mutation>) -> Vec<&'a str> {
    let mut names: Vec<&str> = mutations.into_iter().filter_map(|mutation| mutation.difference).collect();
    names.sort();
    names
}

fn url(user: &str, port: u16, database: &str) -> String {
    format!("postgresql://{user}@127.0.0.1:{port}/{database}")
}

fn two_servers(this: String, other: String) -> Launch {
    Launch::unconnected().env("PG_URL__A", this).env("PG_URL__B", other).env("PG_MAX_RESULT_CHARS", 100_000)
}

fn compare_servers(client: &mut Client) -> Value {
    client.call("pg_compare", json!({"server": "a", "other_server": "b"}))
}

/// Checks that a server which is too old is told so.
fn is_too_old() -> bool {
    if *VERSION < 120000 {
        let result = database().launch().start().call("pg_compare", json!({"other_database": "postgres"}));
        assert_like!(result, {"error": "~needs PostgreSQL 12"});
    }
    *VERSION < 120000
}

#[test]
fn random_changes_are_found_and_nothing_else() {
    if is_too_old() {
        return;
    }
    let cluster = prepared(Cluster::start(""));
    let (original, changed) = (rich_database(&cluster, *VERSION), rich_database(&cluster, *VERSION));
    changed.sql(&format!("ALTER DATABASE {} SET IntervalStyle = iso_8601", changed.name));
    changed.sql(&format!("ALTER DATABASE {} SET TimeZone = 'Asia/Tokyo'", changed.name));
    let mut client = original.launch().with("PG_USERNAME=reader PG_MAX_RESULT_CHARS=100000").start();
    let mut mutations = mutations(*VERSION);
    let mut rng = fastrand::Rng::with_seed(13 + u64::from(*VERSION));
    rng.shuffle(&mut mutations);
    let (mut connection, mut before) = (driver(cluster.port, &changed.name), dump(&changed));
    for (done, mutation) in mutations.iter().enumerate() {
        connection.batch_execute(mutation.sql).unwrap_or_else(|error| panic!("{}: {error:?}", mutation.sql));
        let after = dump(&changed);
        assert_eq!(before != after, mutation.difference.is_some(), "pg_dump disagrees about {}", mutation.sql);
        before = after;
        if rng.u8(..3) == 0 || done + 1 == mutations.len() {
            let result = client.call("pg_compare", json!({"other_database": changed.name}));
            assert_eq!(differences(&result), expected(&mutations[..=done]), "after {}", mutation.sql);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL 12 and 18; .ci/run runs it"]
fn one_schema_is_equal_across_versions_until_it_is_changed() {
    let bins = std::env::var("PG_TEST_OTHER_BINS").expect("the bin directories of 12 and 18, listed as in PATH");
    let mut clusters: Vec<Cluster> = std::env::split_paths(&bins).map(|bin| Cluster::start_version(bin, "")).collect();
    clusters.extend((*VERSION >= 120000).then(|| Cluster::start("")));
    let clusters: Vec<Cluster> = clusters.into_iter().map(prepared).collect();
    let databases: Vec<Database> = clusters.iter().map(|cluster| rich_database(cluster, 120000)).collect();
    let compare = |sides: [&Database; 2]| {
        let [this, other] = sides.map(|it| url("reader", it.cluster.port, &it.name));
        compare_servers(&mut two_servers(this, other).start())
    };
    for (at, this) in databases.iter().enumerate() {
        for other in &databases[at + 1..] {
            assert_like!(compare([this, other]), {"differences": [], "compared_by_name_only": ["user mapping"]});
        }
    }
    let (old, new, mutations) = (&databases[0], &databases[1], mutations(120000));
    let of_public = json!({"object": "schema public", "this": "USAGE, CREATE", "other": "USAGE"});
    assert_like!(compare([old, new]), {"version_defaults": ["...", of_public]});
    new.sql(&mutations.iter().map(|mutation| format!("{};\n", mutation.sql)).collect::<String>());
    assert_eq!(differences(&compare([old, new])), expected(&mutations));

    // Each is close to a pair that counts as equal.
    for (on_old, on_new) in [
        ("extract(year from day)::int", "extract(month from day)::int"),
        ("extract(dow from day) < 5", "extract(dow from day) < 6"),
        ("extract(dow from day)", "extract(dow from day)"),
        ("(extract(dow from day) / 7)::text", "(extract(dow from day) / 7)::text"),
        ("position('a' in t)", "position(t in 'a')"),
        ("overlay(t placing 'x' from 2 for 3)", "overlay(t placing 'x' from 3 for 2)"),
    ] {
        for (database, value) in [(old, on_old), (new, on_new)] {
            database
                .sql(&format!("DROP VIEW IF EXISTS near; CREATE VIEW near AS SELECT {value} AS n FROM app.respelt"));
        }
        assert!(differences(&compare([old, new])).iter().any(|it| it.contains("public.near")), "{on_new}");
    }

    // Each pair differs only by a name before a dot, as two versions' spellings of one view do.
    for (name, on_old, on_new) in [
        ("of_function", "SELECT app.abs(a) FROM app.plain app", "SELECT abs(a) FROM app.plain app"),
        (
            "of_table",
            "WITH plain AS (SELECT) SELECT FROM app.plain app",
            "WITH plain AS (SELECT) SELECT FROM plain app",
        ),
        ("of_type", "SELECT a::app.text AS t FROM app.plain app", "SELECT a::text AS t FROM app.plain app"),
    ] {
        for (database, query) in [(old, on_old), (new, on_new)] {
            database.sql(&format!(
                "CREATE OR REPLACE FUNCTION app.abs(int) RETURNS int LANGUAGE sql AS 'SELECT 0';
                 DROP DOMAIN IF EXISTS app.text CASCADE; CREATE DOMAIN app.text AS int; CREATE VIEW {name} AS {query}"
            ));
        }
        assert!(differences(&compare([old, new])).contains(&format!("view public.{name}")), "{name}");
    }
}

#[test]
fn a_restored_list_of_varchars_is_equal_until_it_is_changed() {
    if is_too_old() {
        return;
    }
    let (original, restored) = (database(), database());
    original.sql(
        "CREATE TABLE t (s varchar CHECK (s IN ('a', 'b, c') OR s NOT IN ('', 'e')));
         CREATE INDEX ON t (s) WHERE s IN ('a', 'e'); CREATE VIEW v AS SELECT FROM t WHERE s IN ('a', 'e')",
    );
    let check = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 't_s_check'";
    let rest = "SELECT pg_get_indexdef('t_s_idx'::regclass) || '; CREATE VIEW v AS ' || pg_get_viewdef('v')";
    let (check, rest) = (original.sql(check), original.sql(rest));
    restored.sql(&format!("CREATE TABLE t (s varchar {check}); {rest}"));
    assert_ne!(dump(&original), dump(&restored));
    let mut client = original.launch().start();
    let mut compare = || differences(&client.call("pg_compare", json!({"other_database": restored.name})));
    assert_eq!(compare(), [""; 0]);
    restored.sql(&format!("ALTER TABLE t DROP CONSTRAINT t_s_check, ADD {}", check.replace("'e'", "'f'")));
    assert_eq!(compare(), ["constraint t_s_check on public.t"]);
}

#[test]
fn bounds_defaults_and_bodies_are_masked_as_in_definitions() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    for (database, word) in [(&this, "hunter2"), (&other, "hunter3")] {
        database.sql(&format!(
            "CREATE TABLE api_keys (value text DEFAULT '{word}', secret text GENERATED ALWAYS AS ('{word}') STORED);
             CREATE TABLE client (api_key text) PARTITION BY LIST (api_key);
             CREATE TABLE one PARTITION OF client FOR VALUES IN ('{word}');
             CREATE FUNCTION jwt_secret() RETURNS text LANGUAGE sql AS $$ SELECT '{word}' $$"
        ));
    }
    let compare = |mut client: Client| client.call("pg_compare", json!({"other_database": other.name})).to_string();
    let masked = compare(this.launch().start());
    assert!(!masked.contains("hunter") && masked.matches("differ in a masked secret").count() == 4, "{masked}");
    assert_eq!(compare(this.launch().with("PG_UNMASK=*").start()).matches("hunter").count(), 8);
}

#[test]
fn the_result_is_ordered_cut_and_masked_for_both_servers() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    let filler = "PERFORM 'é';\n".repeat(200);
    for (database, word) in [(&this, "left"), (&other, "right")] {
        database.sql(&format!(
            "CREATE TABLE a (pin text DEFAULT '{word}', badge text DEFAULT '{word}'); COMMENT ON TABLE a IS '{word}';
             CREATE FUNCTION long() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {filler} PERFORM '{word}'; {filler} END $$"
        ));
    }
    this.sql("CREATE TABLE z (id int, name text); CREATE SCHEMA app");
    let launch = || {
        let [this, other] = [&this, &other].map(|it| url("postgres", it.cluster.port, &it.name));
        two_servers(this, other).with("PG_MASK__A=pin PG_MASK__B=badge")
    };
    let result = compare_servers(&mut launch().start());
    let masked =
        json!({"aspect": "default", "this": "'[masked]'::text", "other": "'[masked]'::text", "note": "~masked"});
    assert_like!(result, {"differences_omitted": "!", "versions": "!", "differences": [
        {"object": "schema app", "other": null},
        {"object": "table public.z", "this": "(id, name)", "other": null},
        masked, masked,
        {"object": "function public.long()", "line": 204, "this": "~'left'", "other": "~'right'"},
        {"aspect": "comment", "this": "left", "other": "right"},
    ]});
    assert!(result["differences"][4].to_string().len() < 400, "{result}");

    other.sql(&(0..250).map(|number| format!("CREATE INDEX i{number} ON a (pin);")).collect::<String>());
    let mut client = launch().env("PG_MAX_RESULT_CHARS", 2000).start();
    let result = client.call("pg_compare", json!({"server": "a", "other_server": "b", "schema": "public"}));
    assert_like!(result, {"counts": {"index": 250, "table": 1, "schema": "!"}, "differences": ["...", {"object": "table public.z"}]});
    let shown = result["differences"].as_array().unwrap().len();
    assert_eq!(result["differences_omitted"], 255 - shown);
}

#[test]
fn each_side_must_be_allowed_and_be_another() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    let mut client = this.launch().env("PG_ALLOWED_DATABASES", format!("{},postgres", this.name)).start();
    for (arguments, pattern) in [
        (json!({"other_database": other.name}), json!({"kind": "refused", "side": other.name})),
        (json!({"database": other.name, "other_database": this.name}), json!({"kind": "refused", "side": other.name})),
        (json!({}), json!({"error": "~Both sides", "hint": "~other_database"})),
        (json!({"other_server": "prod"}), json!({"error": "~No server is named prod"})),
        (json!({"other_database": "postgres", "schema": "it's"}), json!({"error": "~Neither side has a schema it's"})),
    ] {
        assert_like!(client.call("pg_compare", arguments), pattern);
    }
    let urls = [&this, &other].map(|it| url("postgres", it.cluster.port, &it.name));
    let mut several = two_servers(urls[0].clone(), urls[1].clone()).env("PG_ALLOWED_DATABASES__B", &other.name).start();
    let arguments = json!({"server": "a", "other_server": "b", "other_database": this.name});
    assert_like!(several.call("pg_compare", arguments), {"kind": "refused", "hint": "This server's settings end in __B."});
    for (client, has_other_server) in [(&mut client, false), (&mut several, true)] {
        let listed = client.request("tools/list", json!({}));
        let tool = listed["result"]["tools"].as_array().unwrap().iter().find(|it| it["name"] == "pg_compare").unwrap();
        assert_eq!(tool["inputSchema"]["properties"].get("other_server").is_some(), has_other_server);
        assert!(tool.to_string().len() <= 750, "{}", tool.to_string().len());
    }
}

#[test]
fn slices_take_few_round_trips_and_work_through_pgbouncer() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    let views: String = (0..600).map(|number| format!("CREATE VIEW v{number:03} AS SELECT 1 AS n;")).collect();
    this.sql(&views);
    other.sql(&format!("{views} CREATE OR REPLACE VIEW v599 AS SELECT 2 AS n"));
    let poolers = [&this, &other].map(|database| PgBouncer::start(database, "pool_size=1"));
    let [this_url, other_url] = poolers.each_ref().map(|pooler| url("postgres", pooler.port, "postgres"));
    let mut client = two_servers(this_url, other_url.clone()).start();
    assert_eq!(differences(&compare_servers(&mut client)), ["view public.v599"]);
    assert_like!(client.call("pg_definition", json!({"server": "b", "name": "v599"})), {"definition": "~SELECT 2 AS n"});

    let relay = Relay::start(this.cluster.port);
    let mut client = Launch::unconnected()
        .env("PG_URL", url("postgres", relay.port, &this.name) + "?sslmode=disable")
        .env("PG_URL__B", other_url)
        .start();
    let round_trips = relay.round_trips(&mut client, "pg_compare", &json!({"other_server": "b"}));
    assert_eq!(round_trips, 6, "a question and a rollback for the list, and for each of two slices");
}

#[test]
fn a_cancellation_stops_either_side_and_both_are_audited() {
    if is_too_old() {
        return;
    }
    let (databases, audits) = ([database(), database()], [AuditFile::new(), AuditFile::new()]);
    let [this, other] = databases.each_ref().map(|it| url("postgres", it.cluster.port, &it.name));
    let launch = two_servers(this.clone(), other)
        .env("PG_URL", this)
        .env("PG_AUDIT_FILE__A", audits[0].path())
        .with("PG_LOCK_TIMEOUT=60");
    let mut client = launch.env("PG_AUDIT_FILE__B", audits[1].path()).start();
    for database in &databases {
        database.sql("CREATE TABLE t (n int); CREATE VIEW v AS SELECT n FROM t");
    }
    for database in &databases {
        let _lock = database.hold("BEGIN; LOCK t", "state = 'idle in transaction' AND query LIKE 'LOCK%'");
        let id = client.begin_call("pg_compare", json!({"server": "a", "other_server": "b"}));
        eventually("a side waits", || database.sessions("wait_event_type = 'Lock'") == 1);
        client.cancel(id);
        eventually("it has stopped", || database.sessions("wait_event_type = 'Lock'") == 0);
    }
    assert_like!(compare_servers(&mut client), {"differences": []});
    for (at, [server, other_server]) in [["a", "b"], ["b", "a"]].into_iter().enumerate() {
        let line = |outcome| {
            json!({"server": server, "database": databases[at].name, "outcome": outcome,
                "other_server": other_server, "other_database": databases[1 - at].name})
        };
        let lines = Value::from(audits[at].lines(&mut client));
        assert_like!(lines, json!([line("cancelled"), line("cancelled"), line("done")]));
    }
}

#[test]
fn a_missing_column_is_given_whole_but_for_a_secret() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    this.sql("CREATE TABLE t ()");
    other.sql("CREATE TABLE t (is_admin boolean NOT NULL DEFAULT false, password text DEFAULT 'hunter2')");
    assert_like!(this.launch().start().call("pg_compare", json!({"other_database": other.name})), {"differences": [
        {"this": null, "other": "boolean NOT NULL DEFAULT false"},
        {"this": null, "other": "text DEFAULT '[masked]'::text"},
    ]});
}

#[test]
fn line_endings_owners_and_chunks_are_folded_and_last() {
    if is_too_old() {
        return;
    }
    let (this, other) = (database(), database());
    let many =
        |count, sql: &str| (0..count).map(|number: u32| sql.replace('#', &number.to_string())).collect::<String>();
    let option = if *VERSION >= 150000 { "security_invoker" } else { "security_barrier" };
    for (database, ending, yes) in [(&this, r"\r\n", "on"), (&other, r"\n", "true")] {
        database.sql(&many(120, &format!("CREATE FUNCTION f#() RETURNS int LANGUAGE sql AS E'SELECT{ending}1';")));
        database.sql(&many(60, "CREATE TABLE t# (n int);"));
        database.sql(&format!("CREATE VIEW v WITH ({option} = {yes}) AS SELECT 1"));
    }
    other.sql(&many(60, "ALTER TABLE t# OWNER TO pg_monitor;"));
    other.sql(&many(110, "CREATE TABLE chunk# () INHERITS (t0);"));
    other.sql("CREATE INDEX wanted ON t9 (n); COMMENT ON VIEW v IS 'c'");
    let result = this.launch().start().call("pg_compare", json!({"other_database": other.name}));
    assert_like!(result, {"differences_omitted": "!", "differences": [
        {"object": "index wanted on public.t9"},
        {"aspect": "comment"},
        {"aspect": "chunks", "this": null, "more_objects": 109},
        {"aspect": "line endings", "this": "CRLF", "other": "LF", "more_objects": 119},
        {"aspect": "owner", "other": "pg_monitor", "more_objects": 59},
    ]});
}

/// The extensions are imitated by the marks that they leave in the catalog.
#[test]
fn a_views_options_and_a_tables_extension_are_shown() {
    if is_too_old() {
        return;
    }
    let database = database();
    let option = if *VERSION >= 150000 { "security_invoker=on" } else { "security_barrier=on" };
    database.sql(&format!(
        "CREATE VIEW v WITH ({option}) AS SELECT 1; CREATE TABLE plain (); CREATE TABLE hyper (); CREATE TABLE spread ();
         CREATE SCHEMA _timescaledb_internal; CREATE TABLE _timescaledb_internal._hyper_1_1_chunk () INHERITS (hyper);
         CREATE FUNCTION citus_truncate_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
         CREATE TRIGGER t AFTER TRUNCATE ON spread EXECUTE FUNCTION citus_truncate_trigger()"
    ));
    let mut client = database.launch().start();
    assert_like!(client.call("pg_describe_table", json!({"table": "v"})), {"options": [option]});
    for (name, note) in [("hyper", "~not a hypertable"), ("spread", "~not a distributed table"), ("plain", "!")] {
        assert_like!(client.call("pg_definition", json!({"name": name})), {"managed_by": note});
    }
}
