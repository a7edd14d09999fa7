//! Fetches the values of the few rows that are shown.

use super::layout::Layout;
use super::queries::Queries;
use super::snapshots::number;
use super::tally::RowHash;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Field};
use std::collections::BTreeMap;

/// By the row's hash.
pub type ExampleRows = BTreeMap<i64, ExampleRow>;

/// In the order of `Layout::columns`.
#[derive(Default)]
pub struct ExampleRow {
    /// Not masked.
    pub cells: Vec<Cell>,
    /// Of the whole values. They must never be shown, since a secret could be guessed from one.
    pub hashes: Vec<i64>,
}

pub fn fetch(transaction: &mut Transaction, layout: &Layout, side: usize, wanted: &[RowHash]) -> Result<ExampleRows> {
    let mut found = ExampleRows::new();
    if wanted.is_empty() {
        return Ok(found);
    }
    let (keys, rows): (Vec<i64>, Vec<i64>) = wanted.iter().map(|hash| (hash.key, hash.row)).unzip();
    let texts = transaction.send(Batch::of(Queries { layout, side }.cells(&keys, &rows)))?.texts("row_hash");
    for (line, columns) in texts.chunks_exact(2).zip(layout.columns.iter().cycle()) {
        let mut parts = line[1].split(':');
        let [hash, length, start] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let row = found.entry(number(&line[0])?).or_default();
        row.hashes.push(number(hash)?);
        row.cells.push(cell(&columns[side].built_in_type, length, start, layout.tables[side].sql_ascii)?);
    }
    Ok(found)
}

fn cell(built_in_type: &str, length: &str, hexadecimal: &str, length_is_in_bytes: bool) -> Result<Cell> {
    if length.is_empty() {
        return Ok(Cell::Null);
    }
    let byte = |at: usize| u8::from_str_radix(hexadecimal.get(at..at + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..hexadecimal.len()).step_by(2).filter_map(byte).collect();
    let (text, length): (_, usize) = (String::from_utf8_lossy(&bytes), number(length)?);
    let field = match built_in_type {
        "bool" => Field::Bool(text == "t"),
        "int2" | "int4" | "int8" => Field::Integer(number(&text)?),
        "float4" | "float8" => Field::Float(&text),
        _ if length_is_in_bytes && length == bytes.len() => Field::Text(&text),
        _ => Field::Prefix(&text, length),
    };
    Ok(Cell::new(field, usize::MAX))
}
