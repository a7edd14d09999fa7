//! Writing joins as a FROM clause, and guessing the keys that nobody declared.

use crate::fixtures::{column, foreign_key, tables, unique_key};
use mcp_postgresql::analysis::joins::guess::Guesser;
use mcp_postgresql::analysis::joins::{Link, UniqueKeys, connect, render};
use mcp_postgresql::catalog::structure::ForeignKey;
use serde_json::{Value, json};

/// The best path between the tables with these oids. `a.x` is unique.
fn path(key: ForeignKey, oids: &[u32]) -> Value {
    let relations = tables(&["a", "Order", "other.a"]);
    let links = Link::declared(&relations, vec![key], &UniqueKeys::new(vec![unique_key(1, false, "x")]));
    let wanted: Vec<usize> = oids.iter().map(|oid| relations.index_of(*oid).unwrap()).collect();
    render(&connect(&links, &wanted, false)[0], wanted[0], &links, &relations)
}

#[test]
fn a_clause_quotes_names_and_numbers_repeated_ones() {
    for (key, oids, expected) in [
        (foreign_key(1, "x", 2, "id"), [1, 2], r#"FROM a JOIN "Order" ON "Order".id = a.x"#),
        (foreign_key(1, "x", 2, "id"), [2, 1], r#"FROM "Order" JOIN a ON a.x = "Order".id"#),
        (foreign_key(1, "x,y", 3, "p,q"), [1, 3], "FROM a JOIN other.a a_2 ON a_2.p = a.x AND a_2.q = a.y"),
        (foreign_key(1, "up", 1, "id"), [1, 1], "FROM a JOIN a a_2 ON a_2.id = a.up"),
    ] {
        assert_eq!(path(key, &oids)["from_clause"], expected);
    }
}

#[test]
fn joins_that_multiply_or_lose_rows_are_marked() {
    for (column, oids, expected) in [
        ("y", [2, 1], json!({"table": "a", "multiplies_rows": true})),
        ("x", [2, 1], json!({"table": "a", "multiplies_rows": false})),
        ("y", [1, 2], json!({"table": "\"Order\"", "multiplies_rows": false, "nullable_key": true})),
    ] {
        let key = ForeignKey { nullable: true, ..foreign_key(1, column, 2, "id") };
        assert_eq!(path(key, &oids)["joins"], json!([expected]));
    }
}

#[test]
fn keys_are_guessed_from_names_and_types() {
    let relations = tables(&["sale", "addresses", "other.addresses", "other.shop"]);
    let unique_keys = UniqueKeys::new(Vec::new());
    for (name, type_name, expected) in [
        ("address_id", "integer", "addresses"),
        ("billingAddressId", "bigint", "addresses"),
        ("shop_id", "integer", "other.shop"),
        ("parent_id", "integer", "sale"),
        ("address_id", "text", ""),
        ("address", "integer", ""),
        ("stranger_id", "integer", ""),
    ] {
        let mut guesser = Guesser::new(&relations, &unique_keys);
        for table in &relations.list {
            guesser.offer(column(table.oid, "id", "integer"));
        }
        guesser.offer(column(1, name, type_name));
        let parents: Vec<String> =
            guesser.links(&[]).iter().map(|link| relations.list[link.parent].sql_name()).collect();
        assert_eq!(parents.join(" "), expected, "{name} {type_name}");
    }
}
