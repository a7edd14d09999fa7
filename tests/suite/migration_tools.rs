//! Files against the ledgers of migration tools. `tests/cases/migration_tools.cases` holds their markers.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{database, driver};
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

/// A ledger's name and rows, a file that is applied, and files that are not.
const LEDGERS: &[(&str, &str, &str, &[&str])] = &[
    (
        "public.goose_db_version",
        "(id, version_id, is_applied) AS VALUES (1, 1::int8, true), (2, 2, true), (3, 2, false)",
        "00001_a.sql",
        &["00002_b.sql", "seed.sql"],
    ),
    (
        "public.schema_migrations",
        "(version, dirty) AS VALUES (5::int8, true)",
        "04_a.up.sql",
        &["05_b.up.sql", "04_a.down.sql"],
    ),
    ("public.schema_migrations", "(version) AS VALUES ('20240102'::varchar)", "db/20240102_a.sql", &["20240101_b.sql"]),
    ("supabase_migrations.schema_migrations", "(version) AS VALUES ('20240102'::text)", "20240102_a.sql", &["2_b.sql"]),
    ("app.gorp_migrations", "(id) AS VALUES ('1_it''s $1 %s.sql'::text)", "1_it's $1 %s.sql", &["1_b.sql"]),
    (
        "drizzle.__drizzle_migrations",
        "(hash) AS VALUES ('b4e0497804e46e0a0b0b8c31975b062152d551bac49c3c2e80932567b4085dcd'::text)",
        "0000_a.sql",
        &[],
    ),
    (
        r#"public."__EFMigrationsHistory""#,
        r#"("MigrationId") AS VALUES ('2024_A'::varchar)"#,
        "2024_A.sql",
        &["2025_B.sql"],
    ),
    (
        "app.flyway_schema_history",
        "(installed_rank, version, type, success) AS VALUES (1, '1.02'::varchar, 'SQL'::varchar, true), \
         (2, '2', 'SQL', false), (3, '3', 'SQL', true), (4, '3', 'UNDO_SQL', true), (5, NULL, 'SQL', true)",
        "V1_2__a.sql",
        &["V2__b.sql", "V3__c.sql", "U1_2__a.sql", "R__views.sql"],
    ),
    (
        "public.flyway_schema_history",
        "(installed_rank, version, type, success) AS VALUES (1, '10'::varchar, 'BASELINE'::varchar, true)",
        "V9__a.sql",
        &["V11__b.sql"],
    ),
    (
        "public._prisma_migrations",
        "(migration_name, finished_at, rolled_back_at) AS VALUES ('1_a'::varchar, now(), NULL), ('2_b', NULL, now())",
        "1_a/migration.sql",
        &["2_b/migration.sql", "1_a/down.sql"],
    ),
    (
        "public.__diesel_schema_migrations",
        "(version) AS VALUES ('20240102120000'::varchar)",
        "2024-01-02-120000_a/up.sql",
        &["2024-01-02-120000_a/down.sql"],
    ),
];

fn run(client: &mut Client, directory: &Path, arguments: Value) -> Value {
    let path = directory.join(arguments["file"].as_str().unwrap());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "SELECT 1;\n").unwrap();
    client.call("pg_migrate", arguments)
}

#[test]
fn a_file_that_a_ledger_lists_needs_confirmation() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql("CREATE SCHEMA app; CREATE SCHEMA drizzle; CREATE SCHEMA supabase_migrations");
    // Another program's, which is not on the search path.
    database.sql("CREATE TABLE app.schema_migrations AS SELECT '2'::text AS version");
    let launch = || database.launch().env("PG_SCRIPT_DIR", directory.path().display()).start();
    let (mut agent, mut script) = (launch().initialize("2025-06-18", json!({})), launch());
    for (name, rows, applied, others) in LEDGERS {
        database.sql(&format!("CREATE TABLE {name} {rows}"));
        let listed = format!("~{name} lists as applied");
        let asked = run(&mut agent, directory.path(), json!({"file": applied}));
        assert_like!(asked.clone(), {"kind": "needs_confirmation", "reasons": [listed]});
        let confirmed = json!({"file": applied, "confirm": asked["confirm"]});
        assert_like!(run(&mut agent, directory.path(), confirmed), {"committed": true});
        assert_like!(run(&mut agent, directory.path(), json!({"file": applied, "dry_run": true})), {"would_ask": [listed]});
        assert_like!(run(&mut script, directory.path(), json!({"file": applied})), {"committed": true, "ledger": listed});
        for file in *others {
            let result = run(&mut agent, directory.path(), json!({"file": file}));
            assert_like!(result, {"committed": true, "ledger": format!("~not recorded in {name}.")});
        }
        database.sql(&format!("DROP TABLE {name}"));
    }
    assert_like!(run(&mut agent, directory.path(), json!({"file": "2_a.sql"})), {"committed": true, "ledger": "!"});
}

#[test]
fn a_ledger_that_cannot_be_read_fails_nothing() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql("CREATE ROLE ledger_guest LOGIN; CREATE TABLE schema_migrations AS SELECT '1'::text AS version");
    let launch = || database.launch().env("PG_SCRIPT_DIR", directory.path().display());
    let mut guest = launch().env("PG_USERNAME", "ledger_guest").start();
    let result = run(&mut guest, directory.path(), json!({"file": "1_a.sql"}));
    assert_like!(result, {"committed": true, "ledger": "~cannot read all of public.schema_migrations"});

    let mut holder = driver(database.cluster.port, &database.name);
    holder.batch_execute("BEGIN; LOCK schema_migrations").unwrap();
    let result =
        run(&mut launch().env("PG_LOCK_TIMEOUT", "200ms").start(), directory.path(), json!({"file": "1_a.sql"}));
    assert_like!(result, {"committed": true, "ledger": "~could not be read"});
}

#[test]
fn behind_a_pooler_one_question_covers_the_ledger_and_the_rest() {
    let (database, directory) = (database(), tempfile::tempdir().unwrap());
    database.sql("CREATE TABLE schema_migrations AS SELECT '1'::text AS version; CREATE TABLE spare AS SELECT 1");
    let file =
        "-- migrate:up transaction:false\nSELECT 1;\nDROP TABLE spare;\n-- migrate:down\nTABLE schema_migrations";
    fs::write(directory.path().join("1_a.sql"), file).unwrap();
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let launch = pooler.launch().env("PG_SCRIPT_DIR", directory.path().display());
    let mut agent = launch.start().initialize("2025-06-18", json!({}));
    let asked = agent.call("pg_migrate", json!({"file": "1_a.sql"}));
    assert_like!(asked.clone(), {"committed": false, "reasons": ["~lists as applied", "~Drops public.spare"]});
    assert_like!(agent.call("pg_migrate", json!({"file": "1_a.sql", "confirm": asked["confirm"]})), {"committed": true});
}
