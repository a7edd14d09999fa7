//! PG_ALLOW_ADMIN=roles and schemas. Roles belong to a whole server, so these tests have their own.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::client::Client;
use crate::support::cluster::{Cluster, VERSION, database};
use serde_json::{Value, json};

fn migrate(client: &mut Client, sql: &str) -> Value {
    client.call("pg_migrate", json!({"sql": sql}))
}

fn confirmed(client: &mut Client, sql: &str, reason: &str) -> Value {
    let asked = migrate(client, sql);
    assert_like!(asked, {"kind": "needs_confirmation", "reasons": ["...", format!("~{reason}")]});
    let done = client.call("pg_migrate", json!({"sql": sql, "confirm": asked["confirm"]}));
    assert!(done["kind"].is_null(), "{sql}: {done}");
    done
}

#[test]
fn ordinary_roles_change_through_the_gate_and_no_others_do() {
    let cluster = Cluster::start("");
    let database = cluster.database("");
    database.sql(
        "CREATE ROLE agent LOGIN CREATEROLE; ALTER ROLE agent SET statement_timeout = '9s';
         CREATE ROLE boss SUPERUSER; CREATE ROLE deputy IN ROLE boss; CREATE TABLE item (id int)",
    );
    let refusal = database.launch().start().execute("CREATE ROLE a");
    assert_like!(refusal, {"kind": "refused", "error": "~PG_ALLOW_ADMIN=roles"});
    let launch = || database.launch().env("PG_ALLOW_ADMIN", "roles");
    let mut client = launch().start().initialize("2025-06-18", json!({}));
    assert_like!(client.execute("DROP SCHEMA public"), {"error": "~PG_ALLOW_ADMIN=schemas"});
    assert_like!(launch().env("PG_ALLOW_DDL", "false").start().execute("CREATE ROLE a"), {"error": "~PG_ALLOW_DDL"});

    let roles = || database.sql("SELECT string_agg(rolname, ' ' ORDER BY rolname) FROM pg_roles WHERE rolname ~ '^.$'");
    for mode in ["dry_run", "review"] {
        let tried = client.call("pg_migrate", json!({"sql": "CREATE ROLE z", mode: true}));
        assert!(tried["kind"].is_null(), "{tried}");
    }
    let statements = json!(["CREATE USER b NOSUPERUSER", "GRANT b TO postgres", "INSERT INTO item VALUES (1)"]);
    for made in [
        client.execute("CREATE ROLE a"),
        client.call("pg_execute_transaction", json!({"statements": statements})),
        migrate(
            &mut client,
            "DO $$ BEGIN CREATE ROLE c; EXCEPTION WHEN duplicate_object THEN NULL; END $$; CREATE TABLE t ()",
        ),
    ] {
        assert!(made["kind"].is_null() && made["undo"].is_null(), "{made}");
    }
    assert_eq!(roles(), "a b c");
    assert_like!(client.call("pg_undo", json!({})), {"error": "~It changes roles"});
    confirmed(&mut client, "GRANT a TO b", "Changes the role a: b gains its privileges");
    confirmed(&mut client, "REVOKE a FROM b", "b leaves it");
    confirmed(&mut client, "ALTER ROLE a LOGIN", "its attributes");
    confirmed(&mut client, "ALTER ROLE a PASSWORD 'x'", "its password");
    confirmed(&mut client, "ALTER ROLE a SET app.tenant = 7", "its settings");
    confirmed(&mut client, "DROP ROLE c", "Drops role c");

    for sql in [
        "CREATE ROLE x SUPERUSER",
        "CREATE ROLE x \"bypassrls\"",
        "CREATE ROLE x IN ROLE deputy",
        "GRANT deputy TO a",
        "GRANT pg_read_server_files TO a",
        "ALTER GROUP boss ADD USER a",
        "ALTER ROLE deputy PASSWORD 'x'",
        "ALTER ROLE boss RENAME TO y; ALTER ROLE y PASSWORD 'x'; ALTER ROLE y RENAME TO boss",
        "ALTER ROLE postgres SET statement_timeout = 0",
        "ALTER ROLE ALL RESET ALL",
        "ALTER ROLE a SET session_preload_libraries = 'x'",
        "DROP ROLE boss",
        "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'GRANT boss TO a'",
    ] {
        let result = migrate(&mut client, sql);
        assert!(result["kind"] == "refused" && result.to_string().contains("PG_ALLOW_ADMIN"), "{sql}: {result}");
    }

    let mut agent = launch().env("PG_USERNAME", "agent").start();
    assert!(migrate(&mut agent, "CREATE ROLE d; GRANT d TO CURRENT_USER")["kind"].is_null());
    // A role's settings apply only at its own login, so they are no limit of its members.
    for sql in ["ALTER ROLE d SET statement_timeout = '1s'", "ALTER ROLE d SET statement_timeout = '2s'"] {
        assert_like!(agent.execute(sql), {"committed": true});
    }
    for sql in [
        "ALTER ROLE agent RESET statement_timeout",
        "DO $$ BEGIN EXECUTE 'ALTER ROLE agent ' || 'RESET ALL'; END $$",
        "DO $$ BEGIN EXECUTE 'CREATE ROLE x ' || 'CREATEROLE'; END $$",
    ] {
        assert_like!(agent.execute(sql), {"kind": "refused", "error": "~PG_ALLOW_ADMIN"});
    }
    assert_eq!(roles(), "a b d");
}

#[test]
fn a_password_is_kept_nowhere_even_with_masks_off() {
    let (cluster, audit, files) = (Cluster::start(""), AuditFile::new(), tempfile::tempdir().unwrap());
    let database = cluster.database("");
    database.sql("CREATE ROLE a LOGIN; CREATE TABLE item (id int PRIMARY KEY)");
    let launch = database.launch().with("PG_ALLOW_ADMIN=roles PG_UNMASK=* LOG_LEVEL=debug");
    let launch = launch.env("PG_AUDIT_FILE", audit.path()).env("PG_UNDO_DIR", files.path().display());
    let mut client = launch.start().initialize("2025-06-18", json!({}));
    let mut seen = String::new();
    for sql in [
        "CREATE ROLE b PASSWORD 'hunter2'",
        "ALTER ROLE a PASSWORD $p$hunter2$p$",
        "CREATE ROLE c PASSWORD hunter2",
        "CREATE ROLE c LOGIN PASWORD 'hunter2'",
        "ALTER USER a IDENTIFIED BY 'hunter2'",
        "CREATE ROLE c PASSWORD \"hunter2\"",
        "CREATE ROLE c PASSWORD 'hunter2",
        "CREATE ROLE PASSWORD 'hunter2'",
        "DO $$ BEGIN CREATE ROLE a PASSWORD 'hunter2'; END $$",
        "DO 'BEGIN EXECUTE ''CREATE ROLE a PASSWORD ''''hunter2''''''; END'",
        "DO $$ DECLARE p text := 'hunter2'; BEGIN EXECUTE format('CREATE ROLE a PASSWORD %L', p); END $$",
        "DO $$ BEGIN EXECUTE 'CREATE ROLE ' || 'a' || ' PASSWORD ' || quote_literal('hunter2'); END $$",
        "BEGIN; INSERT INTO item VALUES (1); COMMIT; CREATE ROLE d PASSWORD 'hunter2'",
    ] {
        seen += &format!("{}\n", migrate(&mut client, sql));
        seen += &format!("{}\n", client.call("pg_migrate", json!({"sql": sql, "review": true})));
    }
    let mut agent = database.launch().with("PG_ALLOW_ADMIN=roles PG_UNMASK=* PG_USERNAME=a").start();
    seen += &agent.execute("DO $$ BEGIN EXECUTE format('CREATE ROLE e PASSWORD %L', 'hunter2'); END $$").to_string();
    seen += &(client.call("pg_undo", json!({"list": true})).to_string() + &audit.text() + &client.log());
    let mut paths = vec![files.path().to_owned()];
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => seen += &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
        }
    }
    let launch = database.launch().with("PG_ALLOW_ADMIN=roles PG_UNMASK=*");
    let mut client = launch.start().initialize("2025-06-18", json!({"elicitation": {}}));
    let hidden = "DO $$ BEGIN EXECUTE format('ALTER ROLE a PASSWORD %L', 'hunter2'); END $$";
    assert_like!(client.execute(hidden), {"kind": "refused", "error": "~a statement of its own"});
    client.begin_call("pg_execute", json!({"sql": "ALTER ROLE a PASSWORD 'hunter2'"}));
    let question = client.receive().to_string();
    assert!(question.contains("cannot be undone") && question.contains("PASSWORD '[masked]'"), "{question}");
    assert!(!(seen.clone() + &question).contains("hunter2"), "{seen}");
}

#[test]
fn a_dropped_schema_says_what_goes_with_it_and_comes_back() {
    let database = database();
    database.sql(
        "CREATE SCHEMA side; CREATE TABLE side.item (id serial PRIMARY KEY); INSERT INTO side.item VALUES (1), (2);
         CREATE FUNCTION side.f() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW outside AS TABLE side.item",
    );
    let mut client = database.launch().env("PG_ALLOW_ADMIN", "schemas").start().initialize("2025-06-18", json!({}));
    assert_like!(client.execute("DROP SCHEMA side, information_schema CASCADE"), {"kind": "refused"});
    let asked = client.execute("DROP SCHEMA side CASCADE");
    for lost in ["side.item (2 rows", "public.outside", "function f"] {
        assert!(asked["reasons"].to_string().contains(lost), "{lost}: {asked}");
    }
    let done = confirmed(&mut client, "DO $$ BEGIN DROP SCHEMA side CASCADE; END $$", "side.item");
    if *VERSION >= 120000 {
        assert!(client.call("pg_undo", json!({"id": done["undo"]}))["kind"].is_null(), "{done}");
        assert_eq!(database.sql("SELECT sum(id) + side.f() FROM outside"), "4");
    }
}
