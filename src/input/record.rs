//! One row of a file, in buffers that the next row uses again.

use crate::error::Error;
use std::ops::Range;

pub const MAX_ROW_BYTES: usize = 64 << 20;
/// As many as a table can have.
pub const MAX_COLUMNS: usize = 1600;

#[derive(Default)]
pub struct Record {
    /// Where it starts, from 1.
    pub line: u64,
    pub text: String,
    pub fields: Vec<(Range<usize>, Form)>,
}

/// How a value was written.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Null,
    Bare,
    Quoted,
    JsonString,
    /// A number, boolean, object or array, as its JSON text.
    Json,
}

impl Record {
    pub fn field(&self, index: usize) -> (&str, Form) {
        self.fields.get(index).map_or(("", Form::Null), |(range, form)| (&self.text[range.clone()], *form))
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(range, _)| &self.text[range.clone()])
    }

    /// The number of fields, without the blank ones at the end.
    pub fn used_width(&self) -> usize {
        let is_used = |(range, _): &(Range<usize>, Form)| !self.text[range.clone()].trim().is_empty();
        self.fields.iter().rposition(is_used).map_or(0, |last| last + 1)
    }
}

pub fn at_line(line: u64, problem: &str) -> Error {
    Error::arguments(format!("Line {line}: {problem}")).with("line", line)
}

pub fn too_long(line: u64) -> Error {
    at_line(line, &format!("a row may take at most {} MiB", MAX_ROW_BYTES >> 20))
        .hint("Look for a quote that is not closed, or for missing line ends.")
}

pub fn too_wide(line: u64) -> Error {
    at_line(line, &format!("there are more than {MAX_COLUMNS} columns, which no table can have"))
}
