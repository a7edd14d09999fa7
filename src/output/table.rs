//! The rows shape, within a budget of characters.

use super::size::{chars, largest_fitting};
use crate::rows::{Cell, Rows, row_chars};
use serde_json::{Map, Value};

/// When columns must go, the cells that stay keep this much.
const NARROW_CELL_CHARS: usize = 20;

/// How the reader gets the rows that were cut.
#[derive(Clone, Copy)]
pub enum Rest {
    /// By calling again; these rows started at this offset.
    FromOffset(u64),
    /// Not by calling again: the statement was a write.
    Unavailable,
}

pub fn table(rows: &Rows, rest: Rest, budget: usize) -> Map<String, Value> {
    let width = rows.columns.len();
    let layout = Layout { rows, rest, width, cell_chars: None };
    let sizes: Vec<usize> = rows.rows.iter().map(|row| row_chars(row)).collect();
    let fits =
        |count: usize| chars(&layout.frame(count)) + sizes[..count].iter().sum::<usize>() <= budget + count.min(1);
    let count = if fits(sizes.len()) {
        Some(sizes.len())
    } else {
        largest_fitting(sizes.len(), fits).filter(|count| *count > 0)
    };
    if let Some(count) = count {
        return layout.filled(count);
    }

    // Not even one row fits: cut its cells further and, failing that, leave out the last columns.
    let first_row =
        |width, cell_chars| Layout { rows, rest, width, cell_chars: Some(cell_chars) }.filled(sizes.len().min(1));
    let fits = |width, cell_chars| chars(&first_row(width, cell_chars)) <= budget;
    match largest_fitting(budget, |cell_chars| fits(width, cell_chars)) {
        Some(cell_chars) => first_row(width, cell_chars),
        None => {
            first_row(largest_fitting(width, |width| fits(width, NARROW_CELL_CHARS)).unwrap_or(0), NARROW_CELL_CHARS)
        }
    }
}

struct Layout<'a> {
    rows: &'a Rows,
    rest: Rest,
    width: usize,
    /// Set when cells are cut beyond the cell limit.
    cell_chars: Option<usize>,
}

impl Layout<'_> {
    fn row(&self, cells: &[Cell]) -> Value {
        let cell = |cell: &Cell| self.cell_chars.map_or_else(|| cell.to_json(), |most| cell.narrowed(most).to_json());
        cells.iter().take(self.width).map(cell).collect()
    }

    fn filled(&self, count: usize) -> Map<String, Value> {
        let mut result = self.frame(count);
        result["rows"] = self.rows.rows[..count].iter().map(|row| self.row(row)).collect();
        result
    }

    /// Everything but the `count` rows themselves.
    fn frame(&self, count: usize) -> Map<String, Value> {
        let columns = &self.rows.columns[..self.width];
        let omitted_columns = self.rows.columns.len() - self.width;
        let more_rows = self.rows.more || count < self.rows.rows.len();
        let mut hints = Vec::new();
        if omitted_columns > 0 || self.cell_chars.is_some() {
            hints.push("Too wide for the size limit; select fewer columns.");
        }
        match self.rest {
            Rest::FromOffset(_) if more_rows => {
                hints.push("More rows exist: call again with offset set to next_offset, or narrow the request.")
            }
            Rest::Unavailable if more_rows => {
                hints.push("More rows were returned than shown. It ran in full; do not repeat it.")
            }
            _ => {}
        }

        let mut frame = Map::new();
        let mut put = |name: &str, value: Value| frame.insert(name.into(), value);
        put("columns", columns.iter().map(|column| column.name.as_str()).collect());
        put("types", columns.iter().map(|column| column.type_name.as_str()).collect());
        put("rows", Value::Array(Vec::new()));
        put("row_count", count.into());
        put("truncated", (!hints.is_empty()).into());
        if omitted_columns > 0 {
            put("columns_omitted", omitted_columns.into());
        }
        if let (Rest::FromOffset(offset), true) = (self.rest, more_rows) {
            put("next_offset", (offset + count as u64).into());
        }
        if !hints.is_empty() {
            put("hint", hints.join(" ").into());
        }
        frame
    }
}
