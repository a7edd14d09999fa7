//! The compact form of a schema.

use crate::fixtures::{column, foreign_key, tables, unique_key};
use mcp_postgresql::analysis::outline::{Detail, Outline, short_type};
use mcp_postgresql::catalog::relations::Relation;
use mcp_postgresql::catalog::structure::TableColumn;
use serde_json::json;

#[test]
fn a_table_shows_its_columns_and_keys() {
    let relations = tables(&["line", "app.Order"]);
    let note = TableColumn { nullable: true, comment: Some("Free text".into()), ..column(1, "note", "text") };
    let outline = Outline {
        relations: &relations,
        columns: &[column(1, "id", "integer"), column(1, "order", "bigint"), note, column(2, "other", "text")],
        unique_keys: &[unique_key(1, true, "id"), unique_key(1, false, "note"), unique_key(1, false, "order,note")],
        foreign_keys: &[foreign_key(1, "order", 2, "id"), foreign_key(1, "id,note", 2, "a,b")],
    };
    let keys = [r#"UQ ("order", note)"#, r#"(id, note) -> app.Order(a, b)"#];
    let line = Relation { estimated_rows: Some(7), comment: Some("Sold".into()), ..relations.get(1).unwrap().clone() };

    let columns = r#"id int PK, "order" bigint -> app.Order(id), note text? UQ /* Free text */"#;
    let expected = json!({"name": "line", "rows": 7, "comment": "Sold", "columns": columns, "keys": keys});
    assert_eq!(outline.table(&line, Detail::Full), expected);

    let columns = r#"id PK, "order" -> app.Order(id), note UQ"#;
    assert_eq!(
        outline.table(&line, Detail::Columns),
        json!({"name": "line", "rows": 7, "columns": columns, "keys": keys})
    );
}

#[test]
fn a_views_columns_are_not_marked_nullable() {
    let relations = tables(&["report"]);
    let columns = [TableColumn { nullable: true, ..column(1, "total", "numeric") }];
    let outline = Outline { relations: &relations, columns: &columns, unique_keys: &[], foreign_keys: &[] };
    let view = Relation { kind: 'v', ..relations.list[0].clone() };
    assert_eq!(
        outline.table(&view, Detail::Full),
        json!({"name": "report", "kind": "view", "columns": "total numeric"})
    );
}

#[test]
fn types_are_written_as_people_write_them() {
    for (type_name, search_path, expected) in [
        ("integer", "public", "int"),
        ("integer[]", "public", "int[]"),
        ("character varying(20)", "public", "varchar(20)"),
        ("character(2)", "public", "char(2)"),
        ("double precision", "public", "float8"),
        ("timestamp with time zone", "public", "timestamptz"),
        ("timestamp(3) with time zone[]", "public", "timestamptz(3)[]"),
        ("timestamp(3) without time zone", "public", "timestamp(3)"),
        ("time with time zone", "public", "time with time zone"),
        ("integer_range", "public", "integer_range"),
        ("public.mood", "pg_catalog,public", "mood"),
        ("public.mood", "app,public", "public.mood"),
        ("public.mood", "pg_catalog", "public.mood"),
        ("publicity.mood", "public", "publicity.mood"),
        ("\"My App\".mood[]", "My App", "mood[]"),
    ] {
        let search_path: Vec<String> = search_path.split(',').map(str::to_owned).collect();
        assert_eq!(short_type(type_name, &search_path), expected, "{type_name} on {search_path:?}");
    }
}
