//! Writes rows as a result with `columns`, `types` and `rows`, within a budget of characters.

use super::size::{chars, is_within, largest_fitting};
use crate::rows::{Cell, Rows};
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

/// A result whose rows are JSON text already, since a tree of values would cost more than the query.
pub struct Table {
    /// Its `rows` is empty.
    pub frame: Map<String, Value>,
    pub rows: WrittenRows,
    pub row_count: usize,
}

pub struct WrittenRows(String);

impl WrittenRows {
    fn of(rows: &str) -> Self {
        Self(["[", rows, "]"].concat())
    }

    /// The text of a result that holds a table's frame, with these rows in their place.
    pub fn put_into_text(&self, text: &str) -> String {
        // Within a string these quotes would be escaped, so it can only match the member.
        let (before, after) = text.split_once("\"rows\":[]").expect("a frame has empty rows");
        [before, "\"rows\":", &self.0, after].concat()
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).expect("we wrote it")
    }
}

pub fn table(rows: &Rows, rest: Rest, budget: usize) -> Map<String, Value> {
    let Table { mut frame, rows, .. } = written_table(rows, rest, budget);
    frame["rows"] = rows.to_value();
    frame
}

pub fn written_table(rows: &Rows, rest: Rest, budget: usize) -> Table {
    let whole = Layout { rows, rest, column_count: rows.columns.len(), max_cell_chars: None };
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

    /// With as many whole rows as fit. None if the first row, or a result that has no rows, is already too long.
    fn with_fitting_rows(&self, budget: usize) -> Option<Table> {
        let total = self.rows.rows.len();
        let (text, ends) = self.write_rows(total);
        // The search cannot find this case: with no row cut there is no hint, so all may fit where fewer do not.
        let frame = self.frame(total);
        if budget.checked_sub(chars(&frame)).is_some_and(|room| is_within(&text, room)) {
            return Some(Table { frame, rows: WrittenRows::of(&text), row_count: total });
        }
        let fits = |count: usize| chars(&self.frame(count)) + text[..ends[count]].chars().count() <= budget;
        let count = largest_fitting(total, fits).filter(|count| *count > 0)?;
        Some(self.with_rows(&text[..ends[count]], count))
    }

    fn first_row_fits(&self, budget: usize) -> bool {
        let count = self.rows.rows.len().min(1);
        chars(&self.frame(count)) + self.write_rows(count).0.chars().count() <= budget
    }

    fn with_first_row(&self) -> Table {
        let count = self.rows.rows.len().min(1);
        self.with_rows(&self.write_rows(count).0, count)
    }

    fn with_rows(&self, text: &str, row_count: usize) -> Table {
        Table { frame: self.frame(row_count), rows: WrittenRows::of(text), row_count }
    }

    /// The first rows with commas between them, and the text's length after none, one, two and so on.
    fn write_rows(&self, count: usize) -> (String, Vec<usize>) {
        let (mut text, mut ends) = (Vec::new(), vec![0]);
        for row in &self.rows.rows[..count] {
            text.extend_from_slice(if text.is_empty() { b"[" } else { b",[" });
            for (index, cell) in row[..self.column_count].iter().enumerate() {
                if index > 0 {
                    text.push(b',');
                }
                match (self.max_cell_chars, cell) {
                    (Some(max_chars), _) => cell.narrowed(max_chars).write_json(&mut text),
                    (None, Cell::Text(plain)) if self.rows.columns[index].is_plain => {
                        text.push(b'"');
                        text.extend_from_slice(plain.as_bytes());
                        text.push(b'"');
                    }
                    (None, _) => cell.write_json(&mut text),
                }
            }
            text.push(b']');
            ends.push(text.len());
        }
        (String::from_utf8(text).expect("JSON is UTF-8"), ends)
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
