//! Writes rows as a result with `columns`, `types` and `rows`, within a budget of characters.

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
    let whole = Layout { rows, rest, column_count: rows.columns.len(), max_cell_chars: None };
    if let Some(row_count) = whole.count_fitting_rows(budget) {
        return whole.with_rows(row_count);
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
struct Layout<'a> {
    rows: &'a Rows,
    rest: Rest,
    column_count: usize,
    /// Set when cells must be cut further than they were on reading.
    max_cell_chars: Option<usize>,
}

impl Layout<'_> {
    fn cut_cells(self, max_chars: usize) -> Self {
        Self { max_cell_chars: Some(max_chars), ..self }
    }

    fn first_columns(self, column_count: usize) -> Self {
        Self { column_count, ..self }
    }

    /// How many whole rows fit. None if the first row, or a result that has no rows, is already too long.
    fn count_fitting_rows(&self, budget: usize) -> Option<usize> {
        let row_sizes: Vec<usize> = self.rows.rows.iter().map(|row| row_chars(row)).collect();
        // The search cannot find this case: with no row cut there is no hint, so all may fit where fewer do not.
        if self.chars_with(&row_sizes) <= budget {
            return Some(row_sizes.len());
        }
        let count = largest_fitting(row_sizes.len(), |count| self.chars_with(&row_sizes[..count]) <= budget)?;
        if count == 0 { None } else { Some(count) }
    }

    /// The length of the result with rows of these sizes.
    fn chars_with(&self, row_sizes: &[usize]) -> usize {
        // Each size includes a comma, which the last row does not have.
        let rows = row_sizes.iter().sum::<usize>().saturating_sub(1);
        chars(&self.frame(row_sizes.len())) + rows
    }

    fn first_row_fits(&self, budget: usize) -> bool {
        chars(&self.with_first_row()) <= budget
    }

    fn with_first_row(&self) -> Map<String, Value> {
        self.with_rows(self.rows.rows.len().min(1))
    }

    fn with_rows(&self, row_count: usize) -> Map<String, Value> {
        let mut result = self.frame(row_count);
        result["rows"] = self.rows.rows[..row_count].iter().map(|row| self.row(row)).collect();
        result
    }

    fn row(&self, cells: &[Cell]) -> Value {
        cells.iter().take(self.column_count).map(|cell| self.cell(cell)).collect()
    }

    fn cell(&self, cell: &Cell) -> Value {
        match self.max_cell_chars {
            Some(max_chars) => cell.narrowed(max_chars).to_json(),
            None => cell.to_json(),
        }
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
