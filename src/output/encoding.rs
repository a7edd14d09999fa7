//! Writes rows as CSV or JSON Lines.

use crate::rows::{Cell, Column, Field};
use std::io::{self, Write};

/// Types whose text never needs quoting or escaping, and is never a formula, though it may start with a sign.
const PLAIN_TYPES: &[&str] = &["numeric", "date", "time", "timetz", "timestamp", "timestamptz", "interval", "uuid"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    /// Leaves formulas as they are.
    RawCsv,
    JsonLines,
}

pub struct Encoder {
    pub format: Format,
    /// For each column: what goes before its value, and whether its type is plain.
    columns: Vec<(String, bool)>,
    pub escaped_cells: u64,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self { format, columns: Vec::new(), escaped_cells: 0 }
    }

    pub fn start(&mut self, out: &mut impl Write, columns: &[Column]) -> io::Result<()> {
        let lead = |(index, name): (usize, String)| {
            let key = if self.format == Format::JsonLines {
                format!("{}:", serde_json::Value::from(name))
            } else {
                String::new()
            };
            (format!("{}{key}", if index == 0 { "" } else { "," }), false)
        };
        self.columns = distinct_names(columns).into_iter().enumerate().map(lead).collect();
        if self.format != Format::JsonLines {
            self.row(out, columns.iter().map(|column| Field::Text(&column.name)))?;
        }
        for ((_, is_plain), column) in self.columns.iter_mut().zip(columns) {
            *is_plain = PLAIN_TYPES.contains(&column.type_name.as_str());
        }
        Ok(())
    }

    pub fn row<'a>(&mut self, out: &mut impl Write, fields: impl Iterator<Item = Field<'a>>) -> io::Result<()> {
        let is_json = self.format == Format::JsonLines;
        if is_json {
            out.write_all(b"{")?;
        }
        for ((lead, is_plain), field) in self.columns.iter().zip(fields) {
            out.write_all(lead.as_bytes())?;
            if is_json {
                write_json(out, field, *is_plain)?;
            } else {
                self.escaped_cells += u64::from(write_csv(out, field, *is_plain, self.format == Format::Csv)?);
            }
        }
        out.write_all(if is_json { b"}\n" } else { b"\n" })
    }
}

/// The same values as in a result.
#[inline(always)]
fn write_json(out: &mut impl Write, field: Field, is_plain: bool) -> io::Result<()> {
    match field {
        Field::Text(text) if is_plain => ["\"", text, "\""].iter().try_for_each(|part| out.write_all(part.as_bytes())),
        Field::Text(text) => Ok(serde_json::to_writer(out, text)?),
        _ => match Cell::new(field, usize::MAX) {
            Cell::Integer(value) => Ok(serde_json::to_writer(out, &value)?),
            cell => Ok(serde_json::to_writer(out, &cell.to_json())?),
        },
    }
}

/// Writes as COPY does, so that NULL and the empty string stay apart. Returns whether it escaped a formula.
#[inline(always)]
fn write_csv(out: &mut impl Write, field: Field, is_plain: bool, escapes_formulas: bool) -> io::Result<bool> {
    let text = match field {
        Field::Integer(value) => return Ok(serde_json::to_writer(out, &value).map(|()| false)?),
        Field::Null => "",
        Field::Bool(value) => ["f", "t"][usize::from(value)],
        Field::Float(text) | Field::Text(text) | Field::Prefix(text, _) => text,
    };
    if is_plain || !matches!(field, Field::Text(_)) {
        return out.write_all(text.as_bytes()).map(|()| false);
    }
    let escape = if escapes_formulas && is_formula(text) { "'" } else { "" };
    if text.is_empty() || text == "\\." || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        write!(out, "\"{escape}{}\"", text.replace('"', "\"\""))?;
    } else {
        out.write_all(escape.as_bytes())?;
        out.write_all(text.as_bytes())?;
    }
    Ok(!escape.is_empty())
}

/// A signed number or amount is read as just that, so it stays as it is.
fn is_formula(text: &str) -> bool {
    match text.trim_start_matches([' ', '\n']).as_bytes() {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || b".,$".contains(byte)),
        _ => false,
    }
}

/// A repeated name gets a number, since a JSON reader would keep only one of the two.
fn distinct_names(columns: &[Column]) -> Vec<String> {
    let mut taken: std::collections::HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
    let mut names: Vec<String> = Vec::new();
    for Column { name, .. } in columns {
        let mut numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = names.contains(name).then(|| numbered.find(|numbered| taken.insert(numbered.clone()))).flatten();
        names.push(free.unwrap_or(name.clone()));
    }
    names
}
