//! Measuring results, and cutting them to the size limit.

use mcp_postgresql::output::size::{chars, cut_texts, fit, largest_fitting, shares, shrink};
use serde_json::{Value, json};

#[track_caller]
fn check_shrink(mut value: Value, budget: usize, expected: Value, expected_dropped: usize) {
    let dropped = shrink(&mut value, budget);
    assert_eq!((value, dropped), (expected, expected_dropped));
}

#[test]
fn json_is_measured_in_characters() {
    for (value, expected) in [(json!(null), 4), (json!("é日😀"), 5), (json!("\n"), 4), (json!({"a": [1, 2]}), 11)] {
        assert_eq!(chars(&value), expected, "{value}");
    }
}

#[test]
fn the_largest_fitting_number_is_found() {
    for (most, first_too_large, expected) in [(9, 0, None), (9, 1, Some(0)), (9, 6, Some(5)), (9, 99, Some(9))] {
        assert_eq!(largest_fitting(most, |number| number < first_too_large), expected);
    }
}

#[test]
fn small_needs_are_met_and_large_ones_share_the_rest() {
    assert_eq!(shares(&[1, 2, 3], 100), [1, 2, 3]);
    assert_eq!(shares(&[500, 10, 900], 100), [45, 10, 45]);
    assert_eq!(shares(&[9, 9, 9], 10), [3, 3, 4]);
    assert_eq!(shares(&[9], 0), [0]);
    assert_eq!(shares(&[], 10), [0; 0]);
}

#[test]
fn text_gets_a_marker() {
    let text = json!("x".repeat(99));
    check_shrink(text.clone(), 101, text.clone(), 0);
    check_shrink(text, 27, json!("xxx…[truncated, 99 chars]"), 0);
}

#[test]
fn a_list_loses_its_last_items() {
    check_shrink(json!([10, 20, 30]), 10, json!([10, 20, 30]), 0);
    check_shrink(json!([10, 20, 30]), 9, json!([10, 20]), 1);
    check_shrink(json!([10, 20, 30]), 4, json!([10]), 2);
    check_shrink(json!([10, 20, 30]), 3, json!([]), 3);
    check_shrink(json!(["x".repeat(99), "y"]), 29, json!(["xxx…[truncated, 99 chars]"]), 1);
}

#[test]
fn one_long_text_does_not_push_out_the_other_items() {
    let expected = json!([format!("{}…[truncated, 5000 chars]", "x".repeat(1000)), "y"]);
    check_shrink(json!(["x".repeat(5000), "y"]), 2000, expected, 0);
}

#[test]
fn an_object_keeps_its_short_members_and_counts_what_a_list_lost() {
    let value = json!({"n": 1, "list": vec![100; 50]});
    check_shrink(value.clone(), 47, json!({"n": 1, "list": [100, 100], "list_omitted": 48}), 0);
    check_shrink(value, 8, json!({"n": 1}), 0);
}

#[test]
fn a_cut_result_says_so_and_keeps_its_own_hint() {
    let text = "x".repeat(500);
    assert_eq!(fit(json!({"text": text}), 511), json!({"text": text}));
    assert_eq!(fit(json!({"text": text}), 510)["hint"], "Cut to the size limit. Ask for less at a time.");
    assert_eq!(
        fit(json!({"text": text, "hint": "Mine."}), 68),
        json!({"text": "xx…[truncated, 500 chars]", "hint": "Mine.", "truncated": true})
    );
}

#[test]
fn every_limit_is_kept() {
    let item = json!({"name": "é\"".repeat(20), "numbers": [1, 2, 3]});
    let result = json!({"text": "日".repeat(90), "items": [item, item, item], "nested": {"items": [item]}});
    for limit in 2..=chars(&result) {
        let fitted = fit(result.clone(), limit).to_string();
        assert!(fitted.chars().count() <= limit, "{limit}: {fitted}");
    }
}

#[test]
fn texts_are_cut_only_where_that_saves_room() {
    let mut value = json!({"a": ["x".repeat(32), {"b": "x".repeat(33)}]});
    cut_texts(&mut value, 2);
    assert_eq!(value, json!({"a": ["x".repeat(32), {"b": "xx…[truncated, 33 chars]"}]}));
}
