//! `pg_import` from files. `tests/direct/input.rs` has the many spellings.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Database, database};
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, zip_code text, total numeric, ordered_on date)";
const LOADED_ORDERS: &str = "(1,01067,1234.50,2024-04-03) (2,Zürich,0.5,2024-04-13) (3,,,)";

struct Importer {
    database: Database<'static>,
    client: Client,
    directory: TempDir,
}

impl Importer {
    fn start(setup: &str, settings: &str) -> Self {
        let (database, directory) = (database(), tempfile::tempdir().unwrap());
        database.sql(setup);
        let path = directory.path().display().to_string();
        let client = database.launch().with(settings).env("PG_IMPORT_DIR", &path).env("PG_EXPORT_DIR", &path).start();
        Self { database, client, directory }
    }

    /// Into `orders`, unless `arguments` names a table.
    fn load(&mut self, name: &str, content: impl AsRef<[u8]>, mut arguments: Value) -> Value {
        fs::write(self.directory.path().join(name), content).unwrap();
        arguments["file"] = name.into();
        arguments.as_object_mut().unwrap().entry("table").or_insert("orders".into());
        self.client.call("pg_import", arguments)
    }

    fn take_rows(&self, table: &str) -> String {
        let rows = format!("WITH gone AS (DELETE FROM {table} RETURNING *) SELECT gone::text AS whole FROM gone");
        self.database.sql(&rows).lines().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn files_as_people_save_them_give_the_same_table() {
    let mut importer = Importer::start(ORDERS, "");
    let clean = "id,zip_code,total,ordered_on\n1,01067,1234.50,2024-04-03\n2,Zürich,0.5,2024-04-13\n3,,,\n";
    let german = "Orders;;;\r\n;;;\r\nID;Zip Code;Total;Ordered on\r\n1;01067;1.234,50;03.04.2024\r\n;;;\r\n\
                  2;Zürich;0,5;13.04.2024\r\n3;;;\r\n";
    let american =
        "\u{feff}ORDERED-ON,id,zipCode,total\n4/3/2024,1,01067,\"1,234.50\"\n\"Apr 13, 2024\",2,Zürich,.5\n,3,,";
    let lines = r#"{"id":1,"zip_code":"01067","total":1234.50,"ordered_on":"2024-04-03"}
                   {"ordered_on":"2024-04-13","id":2,"zip_code":"Z\u00fcrich","total":"0.5"}
                   {"id":3}"#;
    let utf16 = format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = german.chars().map(|character| character as u8).collect();
    let files: [(&str, Vec<u8>, Value); 6] = [
        ("clean.csv", clean.into(), json!({})),
        ("german.csv", german.into(), json!({})),
        ("american.csv", american.into(), json!({"date_order": "mdy"})),
        ("lines.jsonl", lines.into(), json!({})),
        ("unicode.txt", utf16, json!({})),
        ("latin1.csv", latin1, json!({"encoding": "windows-1252"})),
    ];
    for (name, content, arguments) in files {
        assert_like!(importer.load(name, content, arguments), {"committed": true, "rows_affected": 3});
        assert_eq!(importer.take_rows("orders"), LOADED_ORDERS, "{name}");
    }
    assert_like!(importer.load("german.csv", german, json!({"table": "made", "create": true})), {
        "created": ["id bigint", "zip_code text", "total numeric", "ordered_on date"],
        "notes": ["~header is on line 3", "~1 empty row", "~decimal mark", "~day first"]
    });
    assert_eq!(importer.take_rows("made"), LOADED_ORDERS);
}

#[test]
fn an_ambiguous_file_loads_nothing_until_an_argument_settles_it() {
    let mut importer = Importer::start(ORDERS, "");
    let content = "id;total;ordered_on\n1;5;\n2;1,234;03/04/2024\n";
    let refused = importer.load("a.csv", content, json!({}));
    assert_like!(refused, {"kind": "arguments", "line": 3, "column": "total", "hint": "~decimal_mark"});
    let refused = importer.load("a.csv", content, json!({"decimal_mark": ","}));
    assert_like!(refused, {"line": 3, "column": "ordered_on", "hint": "~date_order: dmy or mdy"});
    assert_eq!(importer.take_rows("orders"), "");
    importer.load("a.csv", content, json!({"decimal_mark": ",", "date_order": "dmy"}));
    assert_eq!(importer.take_rows("orders"), "(1,,5,) (2,,1.234,2024-04-03)");
    importer.load("a.csv", content, json!({"decimal_mark": ".", "date_order": "mdy"}));
    assert_eq!(importer.take_rows("orders"), "(1,,5,) (2,,1234,2024-03-04)");
}

#[test]
fn a_bad_row_has_its_line_in_the_file() {
    let mut importer = Importer::start(ORDERS, "");
    let good: String = (2..30_000).map(|id| format!("{id},x,1\n")).collect();
    let file = |last: &str| format!("Orders\n\nid,Zip Code,Total\n1,\"two\nlines\",1\n\n{good}{last}\n");
    for arguments in [json!({}), json!({"dry_run": true})] {
        let mut load = |last: &str| importer.load("a.csv", file(last), arguments.clone());
        assert_like!(load("0,x,many"), {"sqlstate": "22P02", "line": 30_005, "column": "Total"});
        assert_like!(load("0,[masked],1"), {"kind": "refused", "line": 30_005, "column": "Zip Code"});
        assert_like!(load("0,\"x,1"), {"kind": "arguments", "line": 30_005, "error": "~not closed"});
    }
    let repeated = importer.load("a.csv", file("7,y,2"), json!({"on_conflict": "update"}));
    assert_like!(repeated, {"sqlstate": "21000", "line": 30_005});
    // Short rows would fit into the room that long ones leave on earlier pages.
    let uneven: String = (1..3000).map(|id| format!("{id},{}\n", "x".repeat(id * 7919 % 1900))).collect();
    let repeated =
        importer.load("a.csv", format!("id,zip_code\n{uneven}1,\n3000,y\n"), json!({"on_conflict": "update"}));
    assert_like!(repeated, {"line": 3001});
    assert_eq!(importer.take_rows("orders"), "");
}

#[test]
fn the_mask_is_a_text_like_any_other_where_nothing_is_masked() {
    let mut importer = Importer::start(ORDERS, "PG_UNMASK=*");
    assert_like!(importer.load("a.csv", "id,zip_code\n1,[masked]", json!({})), {"committed": true});
}

#[test]
fn an_export_loads_back_exactly() {
    let setup = r#"CREATE TYPE pair AS (a int, b text); CREATE TYPE mood AS ENUM ('', 'NA');
        CREATE TABLE wide (id int8, "=odd, ""name""" text, n numeric, f float8, r float4, b bool, d date, at timestamp,
            zoned timestamptz, clock timetz, span interval, doc json, tree jsonb, words text[], grid int[], bytes bytea,
            bits varbit, padded char(4), u uuid, address inet, cash money, during int4range, p pair, m mood, x tsvector);
        INSERT INTO wide VALUES
            (9007199254740993, 'a', 1.234, 0.1::float8 + 0.2, 1.234, true, '2024-03-04', '2024-03-04 05:06:07.000008',
             '2024-03-04 05:06+09', '05:06-03', '-1 day -02:00', E' {"a":  1,\n "a": 2} ', '"123"', '{NULL,"NULL","x,\"y",""}',
             '[0:1][1:1]={{1},{2}}', '\x00ff', '101', 'ab', md5('')::uuid, '10.0.0.1/8', -1234.5, '[1,5)', '(1,"")', 'NA', 'a b'),
            (-9223372036854775808, 'b', 'NaN', '-Infinity', 1e-30, false, '0044-03-15 BC', 'infinity', '-infinity', NULL,
             '0', 'null', '-1e-3', '{}', '{}', '', '', '', NULL, NULL, 0, 'empty', '(,)', '', ''),
            (0, NULL, -1e40, '-0', 100.125, NULL, '12345-01-01', '0001-01-01 BC', '1800-01-01', NULL, NULL, '""', 'true',
             NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        INSERT INTO wide (id, "=odd, ""name""") SELECT 1, unnest(ARRAY['', ' ', '\N', '\.', 'NULL', '007', '1,5', '=1+1', '''=1+1',
            '''''@', '''', '-', E'\tx', E'a\r\nb\rc\n', '"', 'a;b|c', '界😀', E'\uFEFF', repeat('é', 200000)]);
        CREATE TABLE copy (LIKE wide)"#;
    let mut importer = Importer::start(setup, "");
    let rows =
        |table: &str| format!("SET extra_float_digits = 3; SELECT left(w::text, 900), md5(w::text) FROM {table} w");
    for file in ["wide.csv", "wide.jsonl"] {
        assert_like!(importer.client.call("pg_export", json!({"sql": "TABLE wide", "file": file})), {"row_count": 22});
        assert_like!(importer.client.call("pg_import", json!({"table": "copy", "file": file})), {"committed": true});
        assert_eq!(importer.database.sql(&rows("copy")), importer.database.sql(&rows("wide")), "{file}");
        importer.database.sql("TRUNCATE copy");
    }
}

#[cfg(unix)]
#[test]
fn only_a_file_within_the_directory_is_read() {
    use std::os::unix::fs::symlink;

    let (mut importer, outside) = (Importer::start(ORDERS, ""), tempfile::tempdir().unwrap());
    let (inside, foreign) = (importer.directory.path().to_owned(), outside.path().join("a.csv"));
    fs::write(&foreign, "id\n1\n").unwrap();
    fs::create_dir(inside.join("sub")).unwrap();
    symlink(&foreign, inside.join("link.csv")).unwrap();
    symlink(outside.path(), inside.join("door")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(inside.join("pipe.csv")).status().unwrap().success());
    let upwards = format!("../{}/a.csv", outside.path().file_name().unwrap().display());
    for file in [foreign.to_str().unwrap(), &upwards, "link.csv", "door/a.csv", "pipe.csv", "sub", "missing.csv"] {
        let refused = importer.client.call("pg_import", json!({"table": "orders", "file": file}));
        assert_like!(refused, {"kind": "not_found", "error": "~is not a file within PG_IMPORT_DIR"});
    }
    assert_like!(importer.load("sub/a.csv", "id\n1\n", json!({})), {"committed": true});
}

#[test]
fn an_offset_that_the_column_cannot_keep_is_refused() {
    let mut importer = Importer::start("CREATE TABLE orders (at timestamp)", "");
    let refused = importer.load("a.csv", "at\n2024-01-01T12:00:00Z\n2024-01-01T12:00:00-08:00\n", json!({}));
    assert_like!(refused, {"line": 3, "column": "at", "error": "~offset"});
}
