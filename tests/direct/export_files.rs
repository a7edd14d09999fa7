//! The bytes of CSV and JSON Lines files.

use mcp_postgresql::db::Sink;
use mcp_postgresql::output::export::Export;
use mcp_postgresql::rows::{Column, Field};
use mcp_postgresql::secrets::Outlet;

/// Exports one row, and gives the file's text and its count of escaped formulas. A column is a name and a type.
fn export(file: &str, raw: bool, columns: &[(&str, &str)], fields: &[Field]) -> (String, Option<u64>) {
    let directory = tempfile::tempdir().unwrap();
    let mut ignore_progress = |_| {};
    let patterns = Default::default();
    let mut export = Export::create(directory.path(), file, raw, Outlet::new(&patterns), &mut ignore_progress).unwrap();
    let columns: Vec<Column> = columns.iter().map(|&(name, type_name)| Column::new(name, type_name)).collect();
    export.columns(&columns).unwrap();
    export.row(fields.iter().copied()).unwrap();
    let exported = export.finish().unwrap();
    let text = std::fs::read_to_string(exported.path).unwrap();
    assert_eq!((exported.rows, exported.bytes), (1, text.len() as u64));
    (text, exported.escaped_cells)
}

#[track_caller]
fn check(type_name: &str, field: Field, csv: &str, json: &str) {
    assert_eq!(export("a.csv", false, &[("c", type_name)], &[field]), (format!("c\n{csv}\n"), Some(0)));
    assert_eq!(export("a.jsonl", false, &[("c", type_name)], &[field]), (format!("{{\"c\":{json}}}\n"), None));
}

#[test]
fn values_are_written_exactly() {
    check("text", Field::Null, "", "null");
    check("bool", Field::Bool(true), "t", "true");
    check("bool", Field::Bool(false), "f", "false");
    check("int4", Field::Integer(-7), "-7", "-7");
    check("int8", Field::Integer(i64::MAX), "9223372036854775807", r#""9223372036854775807""#);
    check("float8", Field::Float("-1.50"), "-1.50", "-1.50");
    check("float8", Field::Float("-Infinity"), "-Infinity", r#""-Infinity""#);
    check("interval", Field::Text("-1 days"), "-1 days", r#""-1 days""#);
}

#[test]
fn a_value_beside_a_credentials_name_is_masked() {
    let fields = [Field::Text("swordfish"), Field::Text("smtp-password")];
    let (text, _) = export("a.csv", false, &[("value", "text"), ("key", "text")], &fields);
    assert_eq!(text, "value,key\n[masked],smtp-password\n");
}

#[test]
fn text_is_quoted_only_where_needed() {
    check("text", Field::Text("é 日"), "é 日", r#""é 日""#);
    check("text", Field::Text(""), r#""""#, r#""""#);
    check("text", Field::Text("a,b"), r#""a,b""#, r#""a,b""#);
    check("text", Field::Text("a\"b"), r#""a""b""#, r#""a\"b""#);
    check("text", Field::Text("a\r\nb"), "\"a\r\nb\"", r#""a\r\nb""#);
    check("text", Field::Text(r"\."), r#""\.""#, r#""\\.""#);
    check("text", Field::Text("-$1.50"), "-$1.50", r#""-$1.50""#);
}

#[test]
fn formulas_are_escaped_unless_the_export_is_raw() {
    for (text, escaped, raw) in [
        ("=1+1", "'=1+1", "=1+1"),
        (" @a", "' @a", " @a"),
        ("-1+1", "'-1+1", "-1+1"),
        ("\ta", "'\ta", "\ta"),
        ("=SUM(1,2)", "\"'=SUM(1,2)\"", "\"=SUM(1,2)\""),
    ] {
        let (columns, fields) = ([("c", "text")], [Field::Text(text)]);
        assert_eq!(export("a.csv", false, &columns, &fields), (format!("c\n{escaped}\n"), Some(1)));
        assert_eq!(export("a.csv", true, &columns, &fields), (format!("c\n{raw}\n"), None));
    }
}

#[test]
fn a_header_is_text_whatever_the_columns_type() {
    let written = export("a.csv", false, &[("a,b", "date"), ("=c", "numeric")], &[Field::Null, Field::Null]);
    assert_eq!(written, ("\"a,b\",'=c\n,\n".to_owned(), Some(1)));
}

#[test]
fn repeated_names_are_numbered_in_json_only() {
    let columns = ["a", "a", "a_2", "a"].map(|name| (name, "int4"));
    let fields = [1, 2, 3, 4].map(Field::Integer);
    assert_eq!(export("a.jsonl", false, &columns, &fields).0, "{\"a\":1,\"a_3\":2,\"a_2\":3,\"a_4\":4}\n");
    assert_eq!(export("a.csv", false, &columns, &fields).0, "a,a,a_2,a\n1,2,3,4\n");
}
