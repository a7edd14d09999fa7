//! Reading EXPLAIN's text form.

use mcp_postgresql::analysis::plan::{Node, parse_json, parse_text};
use serde_json::{Value, json};

/// Checks what these lines add to a node.
#[track_caller]
fn check_detail(lines: &str, expected: Value) {
    let defaults = json!({"Node Type": "Sort", "Total Cost": 2.0, "Plan Rows": 3.0});
    let plan = parse_text(&format!("Sort  (cost=1.00..2.00 rows=3 width=4)\n{lines}"));
    assert_eq!(plan[0]["Plan"], crate::build::<Value>(defaults, expected));
}

#[test]
fn a_heading_gives_estimates_and_measurements() {
    let defaults = json!({"Node Type": "Seq Scan on t", "Total Cost": 35.5, "Plan Rows": 2550.0});
    for (ending, expected) in [
        ("", json!({})),
        (" (never executed)", json!({"Actual Loops": 0})),
        (" (actual rows=7 loops=2)", json!({"Actual Rows": 7.0, "Actual Loops": 2.0})),
        (
            " (actual time=0.010..1.250 rows=7.50 loops=2)",
            json!({"Actual Total Time": 1.25, "Actual Rows": 7.5, "Actual Loops": 2.0}),
        ),
    ] {
        let plan = parse_text(&format!("Seq Scan on t  (cost=0.00..35.50 rows=2550 width=4){ending}"));
        assert_eq!(plan[0]["Plan"], crate::build::<Value>(defaults.clone(), expected), "{ending}");
    }
}

#[test]
fn details_belong_to_the_node_above() {
    check_detail("  Filter: (a = 'x: y')", json!({"Filter": "(a = 'x: y')"}));
    check_detail("  Filter: (a = '  (cost=1..9')", json!({"Filter": "(a = '  (cost=1..9')"}));
    check_detail("  Rows Removed by Filter: 12", json!({"Rows Removed by Filter": 12.0}));
    check_detail("  Rows Removed by Join Filter: 5", json!({"Rows Removed by Join Filter": 5.0}));
    check_detail("  Sort Method: quicksort  Memory: 25kB", json!({}));
    check_detail(
        "  Sort Method: external merge  Disk: 900kB",
        json!({"Sort Space Used": 900.0, "Sort Space Type": "Disk"}),
    );
    check_detail("  Buckets: 1024  Batches: 8  Memory Usage: 9kB", json!({"Hash Batches": 8.0}));
    check_detail("  Batches: 5  Memory Usage: 9kB  Disk Usage: 70kB", json!({"Disk Usage": 70.0}));
    check_detail("  Heap Blocks: exact=4 lossy=6", json!({"Lossy Heap Blocks": 6.0}));
    check_detail("Execution Time: 0.1 ms", json!({}));
}

#[test]
fn indentation_gives_the_tree() {
    let plan = parse_text(
        "Hash Join  (cost=0.00..4.00 rows=1 width=4)
  ->  Hash  (cost=0.00..3.00 rows=1 width=4)
        ->  Seq Scan on a  (cost=0.00..2.00 rows=1 width=4)
  ->  Seq Scan on b  (cost=0.00..1.00 rows=1 width=4)",
    );
    let mut nodes = Vec::new();
    for node in Node::root(&plan).all() {
        nodes.push((node.text("Node Type").unwrap(), node.all().len()));
    }
    assert_eq!(nodes, [("Hash Join", 4), ("Hash", 2), ("Seq Scan on a", 1), ("Seq Scan on b", 1)]);
}

#[test]
fn text_that_is_no_plan_has_no_root() {
    assert_eq!(parse_text("Utility statements have no plan structure"), json!([{"Plan": null}]));
}

#[test]
fn a_json_plan_may_nest_deeply() {
    let text = format!("{}{}", "[".repeat(200), "]".repeat(200));
    assert_eq!(parse_json(&text).unwrap().to_string(), text);
}
