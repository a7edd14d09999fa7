//! Cells, and cutting text.

use mcp_postgresql::rows::{Cell, Field, cut, row_chars};

/// Checks the cell's JSON under a limit of five characters, and that the cell knows the length of that JSON.
#[track_caller]
fn check(field: Field, expected: &str) {
    let cell = Cell::new(field, 5);
    assert_eq!(cell.to_json().to_string(), expected);
    assert_eq!(cell.chars(), expected.chars().count());
}

#[test]
fn values_that_json_cannot_hold_exactly_become_text() {
    check(Field::Null, "null");
    check(Field::Bool(true), "true");
    check(Field::Bool(false), "false");
    check(Field::Integer(0), "0");
    check(Field::Integer(-10), "-10");
    check(Field::Integer(9_007_199_254_740_991), "9007199254740991");
    check(Field::Integer(9_007_199_254_740_992), r#""9007199254740992""#);
    check(Field::Integer(i64::MIN), r#""-9223372036854775808""#);
    check(Field::Float("0.10000000000000001"), "0.10000000000000001");
    check(Field::Float("NaN"), r#""NaN""#);
    check(Field::Float("-Infinity"), r#""-Infinity""#);
}

#[test]
fn text_is_cut_by_characters() {
    check(Field::Text(""), r#""""#);
    check(Field::Text("abcde"), r#""abcde""#);
    check(Field::Text("abcdef"), r#""abcde…[truncated, 6 chars]""#);
    check(Field::Text("é日😀é日"), r#""é日😀é日""#);
    check(Field::Text("é日😀é日😀"), r#""é日😀é日…[truncated, 6 chars]""#);
    check(Field::Text("\"\\\n\u{1}"), r#""\"\\\n\u0001""#);
    check(Field::Prefix("abc", 3), r#""abc""#);
    check(Field::Prefix("abc", 4), r#""abc…[truncated, 4 chars]""#);
    check(Field::Prefix("abcdefg", 900), r#""abcde…[truncated, 900 chars]""#);
}

#[test]
fn narrowing_keeps_the_full_length_and_never_lengthens() {
    for (cell, expected) in [
        (Cell::Text("x".repeat(40)), Cell::Prefix("xx".into(), 40)),
        (Cell::Prefix("abcd".into(), 900), Cell::Prefix("ab".into(), 900)),
        (Cell::Text("abcdef".into()), Cell::Text("abcdef".into())),
        (Cell::Integer(12345), Cell::Integer(12345)),
    ] {
        assert_eq!(cell.narrowed(2), expected);
    }
}

#[test]
fn a_row_is_measured_with_its_comma() {
    assert_eq!(row_chars(&[]), "[],".len());
    assert_eq!(row_chars(&[Cell::Null]), "[null],".len());
    assert_eq!(row_chars(&[Cell::Integer(1), Cell::Text("a".into())]), r#"[1,"a"],"#.len());
}

#[test]
fn only_a_cut_text_gets_a_marker() {
    for (text, max_chars, expected) in [
        ("", 0, ""),
        ("日本", 2, "日本"),
        ("日本語", 2, "日本…[truncated, 3 chars]"),
        ("a", 0, "…[truncated, 1 chars]"),
    ] {
        assert_eq!(cut(text, max_chars), expected);
    }
}
