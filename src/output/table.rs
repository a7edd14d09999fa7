//! Writes rows as a result with `columns`, `types` and `rows`, within a budget of characters.

use super::size::{chars, largest_fitting};
use crate::rows::{Cell, Rows};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

/// When columns must be left out, each remaining cell keeps this many characters.
const NARROW_CELL_CHARS: usize = 20;

/// How the reader gets the rows that were cut.
#[derive(Clone, Copy)]
pub enum Rest {
    /// By calling again; these rows started at this offset.
    FromOffset(u64),
    /// Not by calling again: the statement was a write.
    Unavailable,
}

/// A result whose rows are JSON text already, since a tree of values would cost more than the query.
pub struct WrittenTable {
    /// The result's members. Its `rows` is empty, and only marks their place.
    pub frame: Map<String, Value>,
    pub rows: WrittenRows,
    pub row_count: usize,
}

/// Each row as a JSON array.
#[derive(Serialize)]
pub struct WrittenRows(Vec<Box<RawValue>>);

/// Serializes as the frame, with the rows in place of its empty `rows`.
pub struct FrameWithRows<'a>(pub &'a Map<String, Value>, pub &'a WrittenRows);

impl Serialize for FrameWithRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(frame, rows) = self;
        let mut object = serializer.serialize_map(Some(frame.len()))?;
        for (name, value) in *frame {
            if name == "rows" {
                object.serialize_entry(name, rows)?;
            } else {
                object.serialize_entry(name, value)?;
            }
        }
        object.end()
    }
}

impl WrittenRows {
    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("the rows are valid JSON")
    }
}

pub fn table(rows: &Rows, rest: Rest, budget: usize) -> Map<String, Value> {
    let WrittenTable { mut frame, rows, .. } = written_table(rows, rest, budget);
    frame["rows"] = rows.to_value();
    frame
}

pub fn written_table(rows: &Rows, rest: Rest, budget: usize) -> WrittenTable {
    let whole = TableLayout { rows, rest, column_count: rows.columns.len(), max_cell_chars: None };
    if let Some(table) = whole.with_fitting_rows(budget) {
        return table;
    }

    // Not even one row fits: cut its cells further and, failing that, leave out the last columns.
    if let Some(cell_chars) = largest_fitting(budget, |cell_chars| whole.cut_cells(cell_chars).first_row_fits(budget)) {
        return whole.cut_cells(cell_chars).with_first_row();
    }
    let narrow = whole.cut_cells(NARROW_CELL_CHARS);
    let column_count = largest_fitting(rows.columns.len(), |count| narrow.first_columns(count).first_row_fits(budget));
    narrow.first_columns(column_count.unwrap_or(0)).with_first_row()
}

/// One way to show the rows: how many of the columns, and how much of each cell.
#[derive(Clone, Copy)]
struct TableLayout<'a> {
    rows: &'a Rows,
    rest: Rest,
    column_count: usize,
    /// Set when cells must be cut further than they were on reading.
    max_cell_chars: Option<usize>,
}

impl TableLayout<'_> {
    fn cut_cells(self, max_chars: usize) -> Self {
        Self { max_cell_chars: Some(max_chars), ..self }
    }

    fn first_columns(self, column_count: usize) -> Self {
        Self { column_count, ..self }
    }

    /// Keeps as many whole rows as fit. Returns None if the first row, or a result with no rows, is already too long.
    fn with_fitting_rows(&self, budget: usize) -> Option<WrittenTable> {
        let mut table = self.with_rows(self.rows.rows.len());
        // This is tried first because a whole result has no hint, so all rows may fit where fewer do not.
        if chars(&table.frame) + rows_chars(&table.rows.0) <= budget {
            return Some(table);
        }
        let fits = |count: usize| chars(&self.frame(count)) + rows_chars(&table.rows.0[..count]) <= budget;
        let row_count = largest_fitting(table.row_count, fits).filter(|count| *count > 0)?;
        table.rows.0.truncate(row_count);
        Some(WrittenTable { frame: self.frame(row_count), rows: table.rows, row_count })
    }

    fn first_row_fits(&self, budget: usize) -> bool {
        let table = self.with_first_row();
        chars(&table.frame) + rows_chars(&table.rows.0) <= budget
    }

    fn with_first_row(&self) -> WrittenTable {
        self.with_rows(self.rows.rows.len().min(1))
    }

    fn with_rows(&self, row_count: usize) -> WrittenTable {
        let rows = self.rows.rows[..row_count].iter().map(|row| self.write_row(row)).collect();
        WrittenTable { frame: self.frame(row_count), rows: WrittenRows(rows), row_count }
    }

    fn write_row(&self, row: &[Cell]) -> Box<RawValue> {
        let cells = &row[..self.column_count];
        let written = match self.max_cell_chars {
            Some(max_chars) => to_raw_value(&cells.iter().map(|cell| cell.narrowed(max_chars)).collect::<Vec<_>>()),
            None => to_raw_value(cells),
        };
        written.expect("a cell always serializes")
    }

    fn count_cut_cells(&self, row_count: usize) -> usize {
        let cells = self.rows.rows[..row_count].iter().flat_map(|row| row.iter().take(self.column_count));
        match self.max_cell_chars {
            Some(max_chars) => cells.filter(|cell| cell.narrowed(max_chars).is_cut()).count(),
            None => cells.filter(|cell| cell.is_cut()).count(),
        }
    }

    /// The result for `row_count` rows, with `rows` still empty.
    fn frame(&self, row_count: usize) -> Map<String, Value> {
        let columns = &self.rows.columns[..self.column_count];
        let omitted_columns = self.rows.columns.len() - self.column_count;
        let has_more_rows = self.rows.more || row_count < self.rows.rows.len();
        let mut hints = Vec::new();
        if omitted_columns > 0 || self.max_cell_chars.is_some() {
            hints.push("Too wide for the size limit; select fewer columns.");
        }
        if has_more_rows {
            hints.push(match self.rest {
                Rest::FromOffset(_) => {
                    "More rows exist: call again with offset set to next_offset, or narrow the request."
                }
                Rest::Unavailable => "More rows were returned than shown. It ran in full; do not repeat it.",
            });
        }

        let mut frame = Map::new();
        frame.insert("columns".into(), columns.iter().map(|column| column.name.as_str()).collect());
        frame.insert("types".into(), columns.iter().map(|column| column.type_name.as_str()).collect());
        frame.insert("rows".into(), Value::Array(Vec::new()));
        frame.insert("row_count".into(), row_count.into());
        frame.insert("truncated".into(), (!hints.is_empty()).into());
        let masked: Vec<&str> = columns.iter().filter(|column| column.is_masked).map(|column| &*column.name).collect();
        if !masked.is_empty() {
            frame.insert("masked".into(), masked.into());
        }
        let cut_cells = self.count_cut_cells(row_count);
        if cut_cells > 0 {
            frame.insert("cut_cells".into(), cut_cells.into());
        }
        if omitted_columns > 0 {
            frame.insert("columns_omitted".into(), omitted_columns.into());
        }
        if has_more_rows && let Rest::FromOffset(offset) = self.rest {
            frame.insert("next_offset".into(), (offset + row_count as u64).into());
        }
        if !hints.is_empty() {
            frame.insert("hint".into(), hints.join(" ").into());
        }
        frame
    }
}

/// The characters that these rows add to an empty array, with the commas between them.
fn rows_chars(rows: &[Box<RawValue>]) -> usize {
    rows.iter().map(|row| row.get().chars().count() + 1).sum::<usize>().saturating_sub(1)
}
