//! Rows as PostgreSQL printed them, on their way from the database to a result.

use serde_json::{Number, Value};

#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// The statement had rows beyond these.
    pub more: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub type_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Bool(bool),
    Integer(i64),
    Float(Number),
    Text(String),
    /// The start of a value, and its full length in characters.
    Prefix(String, usize),
}

/// A value still inside the message that brought it.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(&'a str),
    Text(&'a str),
    /// A value or its start, and its full length in characters.
    Prefix(&'a str, usize),
}

/// The largest integer that a JavaScript client reads without rounding.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

impl Cell {
    pub fn new(field: Field, max_chars: usize) -> Self {
        match field {
            Field::Null => Self::Null,
            Field::Bool(value) => Self::Bool(value),
            Field::Integer(value) if value.unsigned_abs() <= MAX_SAFE_INTEGER => Self::Integer(value),
            Field::Integer(value) => Self::Text(value.to_string()),
            // PostgreSQL's digits are kept. NaN and the infinities are not JSON numbers, so they stay text.
            Field::Float(digits) => digits.parse().map_or_else(|_| Self::Text(digits.into()), Self::Float),
            Field::Text(whole) if whole.len() <= max_chars => Self::Text(whole.into()),
            Field::Text(whole) => Self::new(Field::Prefix(whole, whole.chars().count()), max_chars),
            Field::Prefix(start, full_chars) if start.chars().count().min(max_chars) >= full_chars => {
                Self::Text(start.into())
            }
            Field::Prefix(start, full_chars) => Self::Prefix(prefix(start, max_chars).into(), full_chars),
        }
    }

    /// With at most `max_chars` of its text, if that makes it shorter.
    pub fn narrowed(&self, max_chars: usize) -> Self {
        let narrowed = match self {
            Self::Text(text) => Self::new(Field::Text(text), max_chars),
            Self::Prefix(start, full_chars) => Self::new(Field::Prefix(start, *full_chars), max_chars),
            _ => return self.clone(),
        };
        if narrowed.chars() < self.chars() { narrowed } else { self.clone() }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Integer(value) => (*value).into(),
            Self::Float(value) => Value::Number(value.clone()),
            Self::Text(text) => text.as_str().into(),
            Self::Prefix(start, full_chars) => format!("{start}{}", marker(*full_chars)).into(),
        }
    }

    /// The characters that it takes as JSON.
    pub fn chars(&self) -> usize {
        match self {
            Self::Null | Self::Bool(true) => 4,
            Self::Bool(false) => 5,
            Self::Integer(value) => value.unsigned_abs().max(1).ilog10() as usize + 1 + usize::from(*value < 0),
            Self::Float(value) => value.as_str().len(),
            Self::Text(text) => escaped_chars(text) + 2,
            Self::Prefix(start, full_chars) => escaped_chars(start) + escaped_chars(&marker(*full_chars)) + 2,
        }
    }
}

/// The characters that a row takes in a JSON list, with its comma.
pub fn row_chars(row: &[Cell]) -> usize {
    row.iter().map(Cell::chars).sum::<usize>() + row.len().max(1) + 2
}

/// `text`, or its start and a marker when it has more than `max_chars`.
pub fn cut(text: &str, max_chars: usize) -> String {
    match prefix(text, max_chars) {
        whole if whole.len() == text.len() => whole.to_owned(),
        kept => format!("{kept}{}", marker(text.chars().count())),
    }
}

pub fn prefix(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}

fn marker(full_chars: usize) -> String {
    format!("…[truncated, {full_chars} chars]")
}

fn escaped_chars(text: &str) -> usize {
    let width = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        ..0x20 => 6,
        0x80..0xc0 => 0,
        _ => 1,
    };
    text.bytes().map(width).sum()
}
