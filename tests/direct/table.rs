//! Rows as a result, within a budget of characters.

use crate::build;
use mcp_postgresql::output::table::{Rest, table};
use mcp_postgresql::rows::{Cell, Column, Rows};
use serde_json::{Value, json};

const CALL_AGAIN: &str = "More rows exist: call again with offset set to next_offset, or narrow the request.";
const DO_NOT_REPEAT: &str = "More rows were returned than shown. It ran in full; do not repeat it.";
const TOO_WIDE: &str = "Too wide for the size limit; select fewer columns.";

/// Every cell holds `text`.
fn rows(row_count: usize, column_count: usize, text: &str) -> Rows {
    Rows {
        columns: vec![Column::new("c", "text"); column_count],
        rows: vec![vec![Cell::Text(text.into()); column_count]; row_count],
        more: false,
    }
}

/// Checks the result under a budget that it fills to the last character.
#[track_caller]
fn check(rows: &Rows, rest: Rest, members: Value) {
    let expected: Value = build(json!({"columns": ["c"], "types": ["text"], "truncated": true}), members);
    let budget = expected.to_string().chars().count();
    assert_eq!(Value::from(table(rows, rest, budget)), expected);
}

#[test]
fn rows_that_fit_are_all_shown() {
    check(&rows(0, 1, "a"), Rest::FromOffset(0), json!({"rows": [], "row_count": 0, "truncated": false}));
    check(&rows(2, 1, "a"), Rest::FromOffset(0), json!({"rows": [["a"], ["a"]], "row_count": 2, "truncated": false}));
}

#[test]
fn a_read_says_where_to_go_on() {
    let expected = json!({"rows": [["a"], ["a"]], "row_count": 2, "next_offset": 12, "hint": CALL_AGAIN});
    check(&rows(90, 1, "a"), Rest::FromOffset(10), expected.clone());
    check(&Rows { more: true, ..rows(2, 1, "a") }, Rest::FromOffset(10), expected);
}

#[test]
fn a_write_says_not_to_repeat_it() {
    check(&rows(90, 1, "a"), Rest::Unavailable, json!({"rows": [["a"]], "row_count": 1, "hint": DO_NOT_REPEAT}));
}

#[test]
fn a_row_that_is_too_wide_loses_text_and_then_columns() {
    let text = "x".repeat(900);
    let expected = json!({"rows": [["xxx…[truncated, 900 chars]"]], "row_count": 1, "cut_cells": 1, "hint": TOO_WIDE});
    check(&rows(1, 1, &text), Rest::FromOffset(0), expected);

    let cell = format!("{}…[truncated, 900 chars]", "x".repeat(20));
    let expected = json!({"rows": [[cell]], "row_count": 1, "cut_cells": 1, "columns_omitted": 49, "hint": TOO_WIDE});
    check(&rows(1, 50, &text), Rest::FromOffset(0), expected);
}

#[test]
fn every_budget_is_kept_and_paging_always_advances() {
    let rows = rows(4, 5, &"é\"".repeat(30));
    for budget in 300..2000 {
        let result = Value::from(table(&rows, Rest::FromOffset(0), budget));
        assert!(result.to_string().chars().count() <= budget, "{budget}: {result}");
        assert!(result["row_count"].as_u64().unwrap() > 0, "{budget}: {result}");
    }
}
