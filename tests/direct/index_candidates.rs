//! Reading a plan's conditions, and the indexes that follow from them.

use crate::build;
use mcp_postgresql::analysis::plan::candidates::{candidates, scans};
use mcp_postgresql::catalog::indexing::{IndexableTable, IndexingFacts};
use serde_json::{Value, json};

/// A scan of the table `t` that keeps a hundredth of its rows.
fn scan(members: Value) -> Value {
    let defaults =
        json!({"Node Type": "Seq Scan", "Schema": "public", "Relation Name": "t", "Total Cost": 900, "Plan Rows": 100});
    build(defaults, members)
}

fn btree(columns: &[&str], unique: bool) -> Value {
    json!({"name": "i", "method": "btree", "classes": [], "columns": columns, "unique": unique})
}

/// Operator classes for text, which is every column's type here.
fn facts() -> IndexingFacts {
    let mut facts = IndexingFacts::default();
    let classes = [("btree", "text_ops", "= > <"), ("btree", "text_pattern_ops", "= ~>=~"), ("gin", "set_ops", "@>")];
    for (oid, (method, name, names)) in classes.into_iter().enumerate() {
        let operators: Value = names
            .split(' ')
            .map(|name| json!({"name": name, "commutator": name, "orders": false, "is_leakproof": true}))
            .collect();
        facts.classes.push(build(
            json!({"type_oid": 25, "schema": "pg_catalog", "input": "text", "fit": "exact", "operators": operators}),
            json!({"oid": oid, "method": method, "name": name, "is_default": name != "text_pattern_ops"}),
        ));
    }
    facts
}

/// The promising indexes. The column `b` has more distinct values than `a`.
fn advice(root: Value, indexes: &[Value]) -> Vec<String> {
    let plan = json!([{"Plan": root}]);
    let columns = [("a", 2), ("b", 50), ("c", 9), ("Name", 9), ("tags", 9)]
        .map(|(name, rank)| json!({"name": name, "type_oid": 25, "modifier": -1, "distinct_rank": rank}));
    let table: IndexableTable = build(
        json!({"schema": "public", "name": "t", "root": "public.t", "is_partition": false, "rows": 10_000}),
        json!({"columns": columns, "indexes": indexes}),
    );
    let mut definitions = Vec::new();
    for scan in scans(&plan) {
        for candidate in candidates(&scan, &table, &facts()).indexes {
            if candidate.promising {
                definitions.push(candidate.definition);
            }
        }
    }
    definitions
}

#[test]
fn a_filter_gives_the_index_that_answers_it() {
    for (filter, expected) in [
        ("(t.a = 1)", "(a)"),
        ("(1 = t.a)", "(a)"),
        ("(t.a IS NULL)", "(a)"),
        ("((t.\"Name\")::text = 'x'::text)", "(\"Name\")"),
        ("(t.a = 'x'::public.mood)", "(a)"),
        ("((t.c > 1) AND (t.a = 1) AND (t.b = 1))", "(b, a, c)"),
        ("((t.c > 1) AND (t.a = ANY ('{1,2}'::integer[])))", "(a, c)"),
        ("((t.a = 1) OR (t.b = 1))", "(a) (b)"),
        ("(lower(t.a) = 'x'::text)", "((lower(a)))"),
        ("(t.a ~~ 'x%'::text)", "(a text_pattern_ops)"),
        ("(t.tags @> '[1]'::jsonb)", "USING gin (tags)"),
        ("((t.a = 1) OR (t.b <> 1))", ""),
        ("(t.a = t.b)", ""),
        ("(volatile(t.a) = 1)", ""),
    ] {
        assert_eq!(advice(scan(json!({"Filter": filter})), &[]).join(" "), expected, "{filter}");
    }
}

#[test]
fn an_existing_index_makes_the_advice_needless() {
    let scan = scan(json!({"Filter": "((t.a = 1) AND (t.b = 1) AND (t.c > 1))"}));
    for (index, expected) in [
        (btree(&["a", "b", "c"], false), ""),
        (btree(&["a"], true), ""),
        (btree(&["a"], false), "(b, a, c)"),
        (btree(&["c", "a", "b"], false), "(b, a, c)"),
    ] {
        assert_eq!(advice(scan.clone(), std::slice::from_ref(&index)).join(" "), expected, "{index:?}");
    }
}

#[test]
fn a_cheap_or_unselective_scan_gets_no_advice() {
    assert_eq!(advice(scan(json!({"Filter": "(t.a = 1)", "Total Cost": 49})), &[]), [""; 0]);
    assert_eq!(advice(scan(json!({"Filter": "(t.a = 1)", "Plan Rows": 501})), &[]), [""; 0]);
}

#[test]
fn joins_and_limited_sorts_get_an_index() {
    let join =
        json!({"Node Type": "Hash Join", "Hash Cond": "(u.id = t.a)", "Plan Rows": 5, "Plans": [scan(json!({}))]});
    assert_eq!(advice(join, &[]), ["(a)"]);
    let sort = json!({"Node Type": "Sort", "Sort Key": ["t.a", "t.b DESC"], "Plans": [scan(json!({}))]});
    assert_eq!(advice(json!({"Node Type": "Limit", "Plans": [sort]}), &[]), ["(a, b DESC)"]);
    assert_eq!(advice(sort, &[]), [""; 0]);
}
