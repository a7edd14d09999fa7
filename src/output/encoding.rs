//! Writes rows as CSV or JSON Lines.

use crate::rows::{Cell, Column, Field, distinct_names, is_formula};
use serde_json::Value;
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Puts a `'` before text that a spreadsheet would run as a formula.
    Csv,
    /// Leaves formulas as they are.
    RawCsv,
    JsonLines,
}

pub struct Encoder {
    pub format: Format,
    columns: Vec<ColumnEncoding>,
    pub escaped_cells: u64,
}

struct ColumnEncoding {
    /// What is written before the value: a comma after the first column and, in JSON, the member's name.
    before_value: String,
    is_plain: bool,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self { format, columns: Vec::new(), escaped_cells: 0 }
    }

    /// Takes note of the columns, and writes the header of a CSV file.
    pub fn start(&mut self, out: &mut impl Write, columns: &[Column]) -> io::Result<()> {
        self.columns.clear();
        for (index, name) in distinct_names(columns.iter().map(|column| column.name.as_str())).into_iter().enumerate() {
            let mut before_value = if index == 0 { String::new() } else { ",".to_owned() };
            if self.format == Format::JsonLines {
                before_value += &format!("{}:", Value::from(name));
            }
            self.columns.push(ColumnEncoding { before_value, is_plain: false });
        }
        if self.format != Format::JsonLines {
            for (index, column) in columns.iter().enumerate() {
                self.field(out, index, Field::Text(&column.name))?;
            }
            self.close_row(out)?;
        }
        // This comes after the header, because a column's name may need quoting whatever its type is.
        for (encoding, column) in self.columns.iter_mut().zip(columns) {
            encoding.is_plain = column.is_plain;
        }
        Ok(())
    }

    pub fn open_row(&self, out: &mut impl Write) -> io::Result<()> {
        if self.format == Format::JsonLines { out.write_all(b"{") } else { Ok(()) }
    }

    pub fn field(&mut self, out: &mut impl Write, index: usize, field: Field) -> io::Result<()> {
        let column = &self.columns[index];
        out.write_all(column.before_value.as_bytes())?;
        if self.format == Format::JsonLines {
            return write_json(out, field, column.is_plain);
        }
        let was_escaped = write_csv(out, field, column.is_plain, self.format == Format::Csv)?;
        self.escaped_cells += u64::from(was_escaped);
        Ok(())
    }

    pub fn close_row(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(if self.format == Format::JsonLines { b"}\n" } else { b"\n" })
    }
}

/// Writes the value as a tool's result would show it. Text and integers skip building a `Value`, for speed.
fn write_json(out: &mut impl Write, field: Field, is_plain: bool) -> io::Result<()> {
    match field {
        Field::Text(text) if is_plain => {
            out.write_all(b"\"")?;
            out.write_all(text.as_bytes())?;
            out.write_all(b"\"")?;
        }
        Field::Text(text) => serde_json::to_writer(out, text)?,
        _ => match Cell::new(field, usize::MAX) {
            Cell::Integer(value) => serde_json::to_writer(out, &value)?,
            cell => serde_json::to_writer(out, &cell.to_json())?,
        },
    }
    Ok(())
}

/// Writes as COPY does, so that NULL and the empty string stay apart. Returns whether it escaped a formula.
fn write_csv(out: &mut impl Write, field: Field, is_plain: bool, escapes_formulas: bool) -> io::Result<bool> {
    match field {
        Field::Text(text) if !is_plain => return write_csv_text(out, text, escapes_formulas),
        Field::Null => {}
        Field::Bool(value) => out.write_all(if value { b"t" } else { b"f" })?,
        Field::Integer(value) => serde_json::to_writer(out, &value)?,
        Field::Float(text) | Field::Text(text) | Field::Prefix(text, _) => out.write_all(text.as_bytes())?,
    }
    Ok(false)
}

/// Returns whether it escaped a formula.
fn write_csv_text(out: &mut impl Write, text: &str, escapes_formulas: bool) -> io::Result<bool> {
    let needs_escape = escapes_formulas && is_formula(text);
    let escape = if needs_escape { "'" } else { "" };
    // COPY reads a bare `\.` as the end of the data.
    let needs_quotes =
        text.is_empty() || text == "\\." || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'));
    if needs_quotes {
        write!(out, "\"{escape}{}\"", text.replace('"', "\"\""))?;
    } else {
        out.write_all(escape.as_bytes())?;
        out.write_all(text.as_bytes())?;
    }
    Ok(needs_escape)
}
