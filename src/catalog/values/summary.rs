//! Has the server count and order the values of some rows, so that only a few of them travel.

use super::ReadableColumn;
use crate::db::{Batch, Transaction, with_exact_floats};
use crate::error::Result;
use serde::Deserialize;

pub const MOST_COMMON: usize = 10;
/// Longer values are only counted.
const LONGEST_BYTES: usize = 1000;
/// The stored size of the largest document whose keys are read.
const LARGEST_DOCUMENT_BYTES: usize = 32_000;

#[derive(Deserialize)]
pub struct Summary {
    pub rows: u64,
    /// The values that are not NULL.
    pub filled: u64,
    /// How many of those are short enough to be read. The fields below are about these.
    pub read: u64,
    pub distinct: u64,
    pub common: Vec<(String, u64)>,
    pub least: Option<String>,
    pub greatest: Option<String>,
    pub json: Option<Keys>,
}

#[derive(Deserialize)]
pub struct Keys {
    pub objects: u64,
    pub key_count: usize,
    /// The commonest, each with its values' types and its count.
    pub keys: Vec<(String, String, u64)>,
}

/// `query` selects `columns`, and is run once.
pub fn summarize(transaction: &mut Transaction, query: &str, columns: &[ReadableColumn]) -> Result<Vec<Summary>> {
    let printed = "pg_catalog.concat(value)";
    let printed = if transaction.facts().version < 120000 { with_exact_floats(printed) } else { printed.to_owned() };
    let (mut names, mut cells, mut summaries) = (Vec::new(), Vec::new(), Vec::new());
    for (number, column) in columns.iter().enumerate() {
        names.push(format!("c{number}"));
        cells.push(sampled_cells(column, number));
        let sql = include_str!("summary.sql")
            .replace("{keys}", if is_json(column) { include_str!("keys.sql") } else { "NULL" })
            .replace("{printed}", &printed)
            .replace("{type}", &column.built_in_type)
            .replace("{most}", &MOST_COMMON.to_string())
            .replace("{longest}", &LONGEST_BYTES.to_string())
            .replace("{n}", &number.to_string());
        summaries.push(format!("({number}, ({sql}))"));
    }
    let (names, cells, summaries) = (names.join(", "), cells.join(", "), summaries.join(", "));
    let sql = format!(
        "WITH sample AS (SELECT {cells} FROM ({query}) chosen({names})) \
         SELECT summary FROM (VALUES {summaries}) summaries(number, summary) ORDER BY number"
    );
    transaction.send(Batch::of(sql))?.rows("summary")
}

/// A value's stored size is known without fetching it, and so is the true length of a text.
fn sampled_cells(column: &ReadableColumn, number: usize) -> String {
    let cell = format!("c{number}");
    let (size, printed) = (format!("pg_catalog.pg_column_size({cell})"), format!("pg_catalog.concat({cell})"));
    let is_text = matches!(column.built_in_type.as_str(), "text" | "varchar");
    let length = match column.built_in_type.as_str() {
        _ if is_text => format!("pg_catalog.octet_length({cell}::pg_catalog.text)"),
        "bytea" => format!("pg_catalog.octet_length({cell}::pg_catalog.bytea)"),
        _ => if_at_most(&size, LONGEST_BYTES, &format!("pg_catalog.octet_length({printed})")),
    };
    // A printed text keeps its order, and is fetched from TOAST once rather than for each comparison.
    let value = if_at_most(&length, LONGEST_BYTES, if column.is_ordered && !is_text { &cell } else { &printed });
    let mut cells = format!("{size} AS size{number}, {value} AS value{number}");
    if is_json(column) {
        cells += &format!(", {} AS document{number}", if_at_most(&size, LARGEST_DOCUMENT_BYTES, &cell));
    }
    cells
}

fn if_at_most(measure: &str, most: usize, then: &str) -> String {
    format!("CASE WHEN {measure} OPERATOR(pg_catalog.<=) {most} THEN {then} END")
}

fn is_json(column: &ReadableColumn) -> bool {
    matches!(column.built_in_type.as_str(), "json" | "jsonb")
}
