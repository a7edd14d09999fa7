//! Reading a plan's conditions, and the indexes that follow from them.

use crate::build;
use mcp_postgresql::analysis::plan::candidates::{ScannedTable, candidates, scans};
use mcp_postgresql::catalog::structure::Index;
use serde_json::{Value, json};
use std::collections::HashMap;

/// A scan of the table `t` that keeps a hundredth of its rows.
fn scan(members: Value) -> Value {
    let defaults =
        json!({"Node Type": "Seq Scan", "Schema": "public", "Relation Name": "t", "Total Cost": 900, "Plan Rows": 100});
    build(defaults, members)
}

fn btree(columns: &[&str], unique: bool) -> Index {
    let defaults = json!({
        "table": 1, "name": "public.i", "method": "btree", "signature": [], "expressions": "", "primary": false,
        "partial": false, "valid": true, "partitioned": false, "scans": 0, "bytes": 0,
    });
    build(defaults, json!({"columns": columns, "unique": unique, "enforces": unique}))
}

/// The promising indexes. The column `b` has more distinct values than `a`.
fn advice(root: Value, indexes: &[Index]) -> Vec<String> {
    let plan = json!([{"Plan": root}]);
    let distinct_ranks = HashMap::from([("a".to_owned(), 2.0), ("b".to_owned(), 50.0)]);
    let table = ScannedTable { rows: Some(10_000.0), indexes, distinct_ranks: &distinct_ranks };
    let mut definitions = Vec::new();
    for scan in scans(&plan) {
        for candidate in candidates(&scan, &table) {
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
