//! What stands out in a plan.

use crate::build;
use mcp_postgresql::analysis::plan::findings::findings;
use serde_json::{Value, json};

/// A node that ran once and took no time, unless `members` say otherwise.
fn measured(kind: &str, members: Value) -> Value {
    build(json!({"Node Type": kind, "Actual Total Time": 0, "Actual Loops": 1}), members)
}

fn estimated(kind: &str, cost: u32, children: &[Value]) -> Value {
    json!({"Node Type": kind, "Total Cost": cost, "Plans": children})
}

fn scan(planned_rows: u32, actual_rows: u32) -> Value {
    measured("Seq Scan", json!({"Plan Rows": planned_rows, "Actual Rows": actual_rows}))
}

/// Each expected finding is `kind, node: text`, without the advice that follows the text's first sentence.
#[track_caller]
fn check(root: Value, expected: &[&str]) {
    let mut found = Vec::new();
    for finding in findings(&json!([{"Plan": root}])) {
        let finding = json!(finding);
        let [kind, node, text] = ["kind", "node", "finding"].map(|name| finding[name].as_str().unwrap());
        let fact = text.split(". ").next().unwrap().trim_end_matches('.');
        found.push(format!("{kind}, {node}: {fact}"));
    }
    assert_eq!(found, expected);
}

#[test]
fn time_is_charged_to_the_node_that_spends_it() {
    let child = measured("Seq Scan", json!({"Relation Name": "t", "Actual Total Time": 8.5}));
    check(
        measured("Sort", json!({"Actual Total Time": 10, "Plans": [child]})),
        &["time, Seq Scan on t: Takes 85% of the time (8.5 ms)"],
    );
    let child = measured("Index Scan", json!({"Index Name": "i", "Actual Total Time": 0.04, "Actual Loops": 200}));
    check(
        measured("Nested Loop", json!({"Actual Total Time": 10, "Plans": [child]})),
        &[
            "time, Index Scan on i: Takes 80% of the time (8.0 ms, over 200 loops)",
            "time, Nested Loop: Takes 20% of the time (2.0 ms)",
        ],
    );
    check(measured("Result", json!({"Actual Total Time": 0.9})), &[]);
}

#[test]
fn parallel_workers_do_not_add_up_their_time() {
    let child = measured("Seq Scan", json!({"Actual Total Time": 9, "Actual Loops": 3}));
    check(
        measured("Gather", json!({"Actual Total Time": 10, "Plans": [child]})),
        &["time, Seq Scan: Takes 90% of the time (9.0 ms)"],
    );
}

#[test]
fn without_times_the_cost_stands_in() {
    let expected = "cost, Seq Scan: Makes 90% of the estimated cost; analyze measures it";
    check(estimated("Sort", 100, &[estimated("Seq Scan", 90, &[])]), &[expected]);
    check(estimated("Sort", 99, &[estimated("Seq Scan", 90, &[])]), &[]);
    check(estimated("Limit", 5, &[estimated("Seq Scan", 9000, &[])]), &[]);
}

#[test]
fn a_filter_must_discard_many_rows_and_most_of_them() {
    for (discarded, kept, loops, expected) in [
        (1000, 0, 1, Some("filter, Seq Scan: (a = 1) discards 1000 of 1000 rows")),
        (999, 0, 1, None),
        (9000, 1000, 1, Some("filter, Seq Scan: (a = 1) discards 9000 of 10000 rows")),
        (8999, 1001, 1, None),
        (99, 1, 20, Some("filter, Seq Scan: (a = 1) discards 1980 of 2000 rows")),
    ] {
        let members = json!({"Filter": "(a = 1)", "Rows Removed by Filter": discarded, "Actual Rows": kept, "Actual Loops": loops});
        check(measured("Seq Scan", members), expected.as_slice());
    }
    check(
        measured("Nested Loop", json!({"Join Filter": "(a < b)", "Rows Removed by Join Filter": 5000})),
        &["filter, Nested Loop: (a < b) discards 5000 of 5000 rows"],
    );
}

#[test]
fn spills_are_found_in_each_form() {
    let on_disk = json!({"Sort Space Type": "Disk", "Sort Space Used": 40});
    let with_workers = build(on_disk.clone(), json!({"Workers": [on_disk, on_disk]}));
    check(measured("Sort", on_disk), &["spill, Sort: Spills 40 kB to disk"]);
    check(measured("Sort", with_workers), &["spill, Sort: Spills 120 kB to disk"]);
    check(measured("Sort", json!({"Sort Space Type": "Memory", "Sort Space Used": 40})), &[]);
    check(measured("Aggregate", json!({"Disk Usage": 7})), &["spill, Aggregate: Spills 7 kB to disk"]);
    check(measured("Hash", json!({"Hash Batches": 4})), &["spill, Hash: Spills to disk in 4 batches"]);
    check(measured("Hash", json!({"Hash Batches": 1})), &[]);
    check(
        measured("Bitmap Heap Scan", json!({"Lossy Heap Blocks": 9})),
        &["spill, Bitmap Heap Scan: Outgrows memory and rechecks 9 whole pages"],
    );
}

#[test]
fn an_estimate_must_be_tenfold_wrong_about_many_rows() {
    check(scan(10, 100), &["estimate, Seq Scan: Estimated 10 rows, got 100"]);
    check(scan(100, 0), &["estimate, Seq Scan: Estimated 100 rows, got 0"]);
    check(scan(11, 100), &[]);
    check(scan(1, 99), &[]);
    check(build(scan(1000, 0), json!({"Actual Loops": 0})), &[]);
    check(build(scan(1000, 0), json!({"Node Type": "BitmapOr"})), &[]);
}

#[test]
fn a_bad_estimate_is_reported_where_it_starts() {
    let sort = build(scan(1, 500), json!({"Node Type": "Sort", "Plans": [scan(1, 500)]}));
    check(sort, &["estimate, Seq Scan: Estimated 1 rows, got 500"]);
}

#[test]
fn stopping_early_is_no_bad_estimate() {
    check(measured("Limit", json!({"Plans": [scan(1000, 1)]})), &[]);
    check(measured("Nested Loop", json!({"Join Type": "Semi", "Plans": [scan(1000, 1)]})), &[]);
    check(measured("Limit", json!({"Plans": [scan(10, 900)]})), &["estimate, Seq Scan: Estimated 10 rows, got 900"]);
    let sort = measured("Sort", json!({"Plans": [scan(1000, 1)]}));
    check(measured("Limit", json!({"Plans": [sort]})), &["estimate, Seq Scan: Estimated 1000 rows, got 1"]);
}

#[test]
fn only_the_three_largest_of_a_kind_are_listed() {
    let children = [scan(2, 200), scan(2, 500), scan(2, 300), scan(2, 400)];
    check(
        measured("Append", json!({"Disk Usage": 7, "Plans": children})),
        &[
            "spill, Append: Spills 7 kB to disk",
            "estimate, Seq Scan: Estimated 2 rows, got 500",
            "estimate, Seq Scan: Estimated 2 rows, got 400",
            "estimate, Seq Scan: Estimated 2 rows, got 300",
        ],
    );
}

#[test]
fn nodes_of_one_name_are_told_apart() {
    let inner = measured("Hash Join", json!({"Actual Total Time": 7, "Total Cost": 5, "Hash Cond": "(a.x = b.x)"}));
    let outer = measured("Hash Join", json!({"Actual Total Time": 10, "Total Cost": 9, "Plans": [inner]}));
    let found = json!(findings(&json!([{"Plan": outer}])));
    assert_eq!(found[0]["which"], "2 of 2 from the top, total cost 5.00, on (a.x = b.x)");
    assert_eq!(found[1]["which"], "1 of 2 from the top, total cost 9.00");
}
