//! The write path's pure logic.

use mcp_postgresql::compare::keeps_every_value;
use mcp_postgresql::write::judge::{Concern, Impact, Loss};
use mcp_postgresql::write::record::{RowCounts, TableChange};
use mcp_postgresql::write::undo::image::fields;

#[test]
fn an_image_is_read_as_postgresql_prints_it() {
    let read = |image| fields(image).map(|fields| serde_json::json!(fields).to_string());
    assert_eq!(read(r#"(1,,"","a,""b"" \\c")"#).unwrap(), r#"["1",null,"","a,\"b\" \\c"]"#);
    assert_eq!(read("()").unwrap(), "[null]");
    assert_eq!(read(r#"(1,"cut)"#), None);
    assert_eq!(read("(1,cut"), None);
}

#[test]
fn only_a_widening_keeps_every_value() {
    let numeric = |precision: i32, scale: i32| (1700, (precision << 16 | scale) + 4);
    let varchar = |length: i32| (1043, length + 4);
    let [int4, int8, text, float8, timestamptz, date] = [23, 20, 25, 701, 1184, 1082].map(|oid| (oid, -1));
    for (old, new, keeps) in [
        (int4, int8, true),
        (int8, int4, false),
        (int8, float8, false),
        (numeric(8, 2), int4, false),
        (numeric(8, 2), numeric(10, 3), true),
        (numeric(8, 2), numeric(10, 1), false),
        (numeric(8, 2), numeric(8, 3), false),
        (int4, numeric(12, 2), true),
        ((1700, -1), numeric(30, 10), false),
        (varchar(10), varchar(20), true),
        (varchar(20), varchar(10), false),
        (text, varchar(255), false),
        (float8, text, true),
        (timestamptz, date, false),
        (timestamptz, (1184, 0), false),
    ] {
        assert_eq!(keeps_every_value(old, new), keeps, "{old:?} to {new:?}");
    }
}

#[test]
fn a_yes_covers_a_tenth_more_rows_and_no_other_loss() {
    let deleting = |deleted: u64| {
        let rows = RowCounts { deleted, ..RowCounts::default() };
        let changes = vec![TableChange::new(1, "t", rows)];
        Impact { changes, concerns: vec![Concern::new(Loss::ManyRows, "")], ..Impact::default() }
    };
    assert!(deleting(2000).covers(&deleting(2200)));
    assert!(!deleting(2000).covers(&deleting(2201)));
    let mut dropping = deleting(2000);
    dropping.add_concern(Concern::new(Loss::Drop, "t"));
    assert!(dropping.covers(&deleting(2000)) && !deleting(2000).covers(&dropping));
}
