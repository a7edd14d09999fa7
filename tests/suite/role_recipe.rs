//! `check reader` and `check writer`, whose SQL runs without a superuser.

use crate::pattern::assert_like;
use crate::support::cluster::{Cluster, database};
use serde_json::json;

#[test]
fn a_managed_services_master_user_can_make_both_roles() {
    let cluster = Cluster::start("");
    cluster.sql("CREATE ROLE master LOGIN CREATEROLE CREATEDB; SET ROLE master; CREATE ROLE app LOGIN");
    let database = cluster.database("OWNER master");
    database.sql(
        r#"CREATE SCHEMA "Shop $grants$" AUTHORIZATION app; CREATE SCHEMA hr AUTHORIZATION app; CREATE SCHEMA shop AUTHORIZATION app;
           CREATE VIEW shop.brought AS SELECT 1 n; ALTER EXTENSION plpgsql ADD VIEW shop.brought; CREATE TABLE shop.foreign_owned ();
           SET ROLE app; CREATE TABLE hr.pay (n int); CREATE TABLE "Shop $grants$"."it's" (n int, password text);
           CREATE TABLE shop.customer (id serial PRIMARY KEY, name text, ssn text); INSERT INTO shop.customer VALUES (0, 'Ann', '1')"#,
    );
    let memberships = "SELECT count(*) FROM pg_auth_members WHERE pg_get_userbyid(roleid) = 'app'";
    let before = database.sql(memberships);
    for kind in ["reader", "writer"] {
        let launch = database.launch().with("PG_USERNAME=master PG_MASK=customer.ssn");
        let printed = launch.args(&["check", kind, "SHOP", "Shop $grants$"]).feed("");
        assert_eq!((printed.status, printed.stderr.as_str()), (0, ""));
        database.sql(&format!("SET SESSION AUTHORIZATION master;\n{}", printed.stdout));
    }
    assert_eq!(database.sql(memberships), before);
    database.sql("SET ROLE app; CREATE TABLE shop.later (id serial PRIMARY KEY)");

    for (role, writes) in [("mcp_writer", true), ("mcp_reader", false)] {
        let mut client = database.launch().env("PG_USERNAME", role).start();
        for sql in ["INSERT INTO shop.later DEFAULT VALUES", "UPDATE shop.customer SET name = 'Bo' WHERE id = 0"] {
            let result = client.execute(sql);
            assert_eq!(result["committed"] == true, writes, "{result}");
        }
        assert_eq!(client.value("SELECT name FROM shop.customer, shop.later"), "Bo");
        assert_eq!(client.value(r#"SELECT count(n) FROM "Shop $grants$"."it's""#), 0);
        for sql in ["SELECT ssn FROM shop.customer", "TABLE hr.pay"] {
            assert_like!(client.query(sql), {"sqlstate": "42501"});
        }
        for sql in ["UPDATE shop.customer SET ssn = '' WHERE id = 0", "CREATE TABLE shop.made ()"] {
            assert_like!(client.execute(sql), {"kind": "sql"});
        }
        assert_like!(client.call("pg_schema", json!({})), {"no_access": 3});
        let limits = format!("SELECT rolconnlimit, rolconfig FROM pg_roles WHERE rolname = '{role}'");
        assert!(database.sql(&limits).starts_with("20|{statement_timeout="));
    }

    cluster.sql("CREATE DATABASE closed; REVOKE CONNECT ON DATABASE closed FROM PUBLIC");
    let mut client = database.launch().with("PG_USERNAME=mcp_reader").start();
    assert_like!(client.call("pg_list_databases", json!({})), {"total": 2, "no_access": 1});
}

#[test]
fn a_mask_or_a_schema_that_matches_nothing_is_reported() {
    let database = database();
    database.sql("CREATE TABLE customers (id int, ssn text)");
    let check = |words: &str| database.launch().with(&format!("PG_MASK=customers.snn,id check {words}")).feed("");
    for text in [check("").stdout, check("reader").stderr] {
        assert!(
            text.contains(" customers.snn in PG_MASK matches no") && text.matches("matches no").count() == 1,
            "{text}"
        );
    }
    let missing = check("writer publik");
    assert!(missing.status == 1 && missing.stdout.is_empty() && missing.stderr.contains("Choose from: public"));
}
