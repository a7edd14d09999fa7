//! `pg_import` as a write, from a read. `import_files` has the files.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::cluster::{VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::scratch::Scratch;
use serde_json::{Value, json};

const WIDE: &str = "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE wide (id int8 PRIMARY KEY, n numeric, f float8, t text, \
    b bool, at timestamptz, span interval, doc json, list text[], bytes bytea, bits bit(3), feeling mood)";

#[test]
fn a_read_of_another_database_arrives_exactly_and_can_be_undone() {
    let (here, there) = (database(), database());
    there.sql(&format!(
        r#"{WIDE}; ALTER DATABASE {} SET IntervalStyle = sql_standard;
        INSERT INTO wide VALUES (9007199254740993, 1e-40, 0.1::float8 + 0.2, E'a\tb\\N\r\n\\.\n' || repeat('é', 200000), true,
            '2024-03-04 05:06:07.000008+09', '-1 day -02:00', '{{"a":  1}}', '{{NULL,"x,y"}}', '\x00ff', '101', 'ok');
        INSERT INTO wide (id, t) SELECT g, '' FROM generate_series(1, 5000) g"#,
        there.name
    ));
    here.sql(WIDE);
    let audit = AuditFile::new();
    let mut client = here.launch().env("PG_AUDIT_FILE", audit.path()).start().initialize("2025-06-18", json!({}));
    let digest = |table: &str| {
        format!("SET IntervalStyle = postgres; SELECT md5(string_agg(w::text, '' ORDER BY id)) FROM {table} w")
    };
    let loaded =
        client.call("pg_import", json!({"table": "wide", "from_sql": "TABLE wide", "from_database": there.name}));
    assert_like!(loaded, {"committed": true, "table": "public.wide", "rows_affected": 5001});
    assert_eq!(here.sql(&digest("wide")), there.sql(&digest("wide")));
    assert_like!(audit.last_with_outcome(&mut client, "committed"), {"sql": "~TABLE wide;\nCOPY", "rows": [{"inserted": 5001}]});

    let copy = json!({"table": "copy", "create": true, "from_sql": "TABLE wide", "from_database": there.name});
    assert_like!(client.call("pg_import", copy), {"committed": true});
    assert_eq!(here.sql(&digest("copy")), there.sql(&digest("wide")));
    if *VERSION >= 120000 {
        let asked = client.call("pg_undo", json!({"id": loaded["undo"]}));
        assert_like!(client.call("pg_undo", json!({"id": loaded["undo"], "confirm": asked["confirm"]})), {"committed": true});
        assert_eq!(here.sql("SELECT count(*) FROM wide"), "0");
    }
}

#[test]
fn an_ordinary_role_loads_under_row_security_through_a_pooler() {
    let database = database();
    let role = format!("loader_{}", database.name);
    database.sql(&format!(
        "CREATE ROLE {role} LOGIN; CREATE TABLE item (id int PRIMARY KEY, tenant int, name text);
        GRANT ALL ON item TO {role}; ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON item USING (tenant = 1)"
    ));
    let (pooler, files) = (PgBouncer::start(&database, &format!("user={role}")), Scratch::new());
    files.write("good.csv", "id,tenant,name\n1,1,a\n2,1,b\n");
    files.write("bad.csv", "id,tenant,name\n3,1,\"two\nlines\"\n4,2,d\n");
    let launch = pooler.launch().env("PG_IMPORT_DIR", files.file(""));
    let mut client = launch.env("PG_ALLOW_DDL", "false").start();
    assert_like!(client.call("pg_import", json!({"table": "item", "file": "good.csv"})), {"rows_affected": 2});
    assert_like!(client.call("pg_import", json!({"table": "item", "file": "bad.csv"})), {"sqlstate": "42501", "line": 4});
    assert_like!(client.call("pg_import", json!({"table": "more", "file": "good.csv", "create": true})), {"error": "~PG_ALLOW_DDL"});
    assert_eq!(database.sql("SELECT count(*) FROM item"), "2");
}

#[test]
fn a_pool_of_one_is_named_as_the_cause_without_a_long_wait() {
    let database = database();
    database.sql("CREATE TABLE item (id int)");
    let call = json!({"table": "item", "from_sql": "SELECT 1 AS id"});
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let (mut client, started) = (pooler.launch().start(), std::time::Instant::now());
    assert_like!(client.call("pg_import", call.clone()), {"error": "~two connections at once", "hint": "~pool_size"});
    assert!(started.elapsed().as_secs() < 15);
    assert_like!(client.query("SELECT count(*) FROM item"), {"rows": [[0]]});
    let pooler = PgBouncer::start(&database, "pool_size=2");
    assert_like!(pooler.launch().start().call("pg_import", call), {"rows_affected": 1});
}

#[test]
fn the_source_is_read_under_its_own_servers_rules() {
    let (here, there) = (database(), database());
    there.sql("CREATE TABLE person (id int, phone text); INSERT INTO person VALUES (1, '555-0100')");
    let url = |name: &str| format!("postgres://postgres@127.0.0.1:{}/{name}", here.cluster.port);
    let audit = AuditFile::new();
    let launch = here.launch().env("PG_URL__DEV", url(&here.name)).env("PG_URL__PROD", url(&there.name));
    let launch =
        launch.env("PG_MASK__PROD", "phone").env("PG_READ_ONLY__PROD", "true").env("PG_AUDIT_FILE__PROD", audit.path());
    let mut client = launch.start().initialize("2025-06-18", json!({}));
    let mut call =
        json!({"server": "dev", "table": "person", "create": true, "from_server": "prod", "from_sql": "TABLE person"});
    let asked = client.call("pg_import", call.clone());
    assert_like!(asked, {"kind": "needs_confirmation", "reasons": ["~person.phone"]});
    call["confirm"] = asked["confirm"].clone();
    assert_like!(client.call("pg_import", call), {"committed": true});
    assert_eq!(here.sql("SELECT phone FROM person"), "555-0100");
    let line: Value = serde_json::from_str(audit.text().lines().last().unwrap()).unwrap();
    assert_like!(line, {"outcome": "done", "tool": "pg_import", "server": "prod", "sql": "TABLE person"});
}
