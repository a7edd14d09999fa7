//! Shortening a JSON plan that is too long.

use mcp_postgresql::analysis::plan::Node;
use mcp_postgresql::output::plan::fit;
use serde_json::{Value, json};

/// Checks the cut plan under a budget with just enough room for it.
#[track_caller]
fn check(root: Value, expected_root: Value) {
    let mut plan = json!([{"Plan": root}]);
    let expected = json!([{"Plan": expected_root}]);
    // The root is replaced by `null` while the rest is measured, so that much of the budget is never used.
    let budget = expected.to_string().chars().count() + "null".len();
    assert!(fit(&mut plan, budget));
    assert_eq!(plan, expected);
}

fn costing(cost: u32) -> Value {
    json!({"Node Type": "Seq Scan", "Total Cost": cost})
}

#[test]
fn a_plan_that_fits_is_left_alone() {
    let original = json!([{"Plan": {"Node Type": "Result", "Parallel Aware": false}}]);
    let mut plan = original.clone();
    assert!(!fit(&mut plan, original.to_string().len()));
    assert_eq!(plan, original);
}

#[test]
fn defaults_and_long_conditions_go_first() {
    check(
        json!({"Parallel Aware": false, "Shared Hit Blocks": 0, "Actual Rows": 0, "Actual Loops": 0}),
        json!({"Actual Rows": 0, "Actual Loops": 0}),
    );
    check(json!({"Filter": "x".repeat(900)}), json!({"Filter": format!("{}…[truncated, 900 chars]", "x".repeat(200))}));
}

#[test]
fn the_cheapest_nodes_go_next() {
    check(
        json!({"Plans": [costing(5), costing(1), costing(9)]}),
        json!({"Plans Omitted": 1, "Plans": [costing(5), costing(9)]}),
    );
    let limit = json!({"Total Cost": 1, "Plans": [costing(9)]});
    check(json!({"Plans": [costing(5), limit]}), json!({"Plans Omitted": 1, "Plans": [limit]}));
}

#[test]
fn measured_time_counts_before_cost() {
    let once = json!({"Total Cost": 900, "Actual Total Time": 5, "Actual Loops": 1});
    let often = json!({"Total Cost": 1, "Actual Total Time": 1, "Actual Loops": 9});
    check(json!({"Plans": [once, often]}), json!({"Plans Omitted": 1, "Plans": [often]}));
}

#[test]
fn the_root_always_stays() {
    let mut plan = json!([{"Plan": {"Node Type": "Sort", "Plans": [costing(1)]}}]);
    assert!(fit(&mut plan, 0));
    assert_eq!(plan, json!([{"Plan": {"Node Type": "Sort", "Plans Omitted": 1}}]));
}

#[test]
fn a_deep_plan_is_cut_whatever_the_budget() {
    let mut root = costing(1);
    for _ in 0..80 {
        root = json!({"Plans": [root]});
    }
    let mut plan = json!([{"Plan": root}]);
    assert!(fit(&mut plan, 1_000_000));
    assert_eq!(Node::root(&plan).all().len(), 51);
}
