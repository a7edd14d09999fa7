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
    Number(Number),
    /// `text` is a prefix of the value when it is shorter than `full_chars`.
    Text {
        text: String,
        full_chars: usize,
    },
}

/// A value still inside the message that brought it.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(&'a str),
    Text(&'a str),
    /// The start of a value, and its full length in characters.
    Prefix(&'a str, usize),
}

/// The largest integer that a JavaScript client reads without rounding.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

impl Cell {
    pub fn new(field: Field, max_chars: usize) -> Self {
        let text = |text, full_chars| Self::Text { text: prefix(text, max_chars).to_owned(), full_chars };
        match field {
            Field::Null => Self::Null,
            Field::Bool(value) => Self::Bool(value),
            Field::Integer(value) if value.unsigned_abs() <= MAX_SAFE_INTEGER => Self::Number(value.into()),
            Field::Integer(value) => Self::text(&value.to_string()),
            // PostgreSQL's digits are kept. NaN and the infinities are not JSON numbers, so they stay text.
            Field::Float(digits) => digits.parse().map_or_else(|_| Self::text(digits), Self::Number),
            Field::Text(whole) => text(whole, whole.chars().count()),
            Field::Prefix(start, full_chars) => text(start, full_chars),
        }
    }

    pub fn text(text: &str) -> Self {
        Self::Text { text: text.to_owned(), full_chars: text.chars().count() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The cell as JSON, with at most `max_chars` of its text.
    pub fn to_json(&self, max_chars: usize) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(value) => Value::Number(value.clone()),
            Self::Text { text, full_chars } => {
                let kept = prefix(text, max_chars);
                if kept.len() == text.len() && text.chars().count() == *full_chars {
                    text.as_str().into()
                } else {
                    marked_as_cut(kept, *full_chars).into()
                }
            }
        }
    }

    /// The fewest characters that the cell takes in a result, with its comma.
    pub fn least_chars(&self) -> usize {
        match self {
            Self::Text { text, .. } => text.chars().count() + 3,
            _ => 2,
        }
    }
}

/// `text`, or its start and a marker when it has more than `max_chars`.
pub fn cut(text: &str, max_chars: usize) -> String {
    match prefix(text, max_chars) {
        whole if whole.len() == text.len() => whole.to_owned(),
        kept => marked_as_cut(kept, text.chars().count()),
    }
}

pub fn prefix(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}

fn marked_as_cut(kept: &str, full_chars: usize) -> String {
    format!("{kept}…[truncated, {full_chars} chars]")
}
