//! Rows as PostgreSQL printed them, on their way from the database to a result.

use serde::{Serialize, Serializer};
use serde_json::{Number, Value};
use std::collections::HashSet;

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
    /// Its text never needs quoting or escaping, has no secret's shape, and is no formula, though it may have a sign.
    pub is_plain: bool,
    /// Its cells, or parts of them, were replaced by the mask.
    pub is_masked: bool,
}

const PLAIN_TYPES: &[&str] = &["numeric", "date", "time", "timetz", "timestamp", "timestamptz", "interval", "uuid"];

impl Column {
    /// Of a built-in type.
    pub fn new(name: &str, type_name: &str) -> Self {
        Self { is_plain: PLAIN_TYPES.contains(&type_name), ..Self::custom(name, type_name) }
    }

    /// A type of the user's may have a built-in one's name, as the rows of a table `date` do.
    pub fn custom(name: &str, type_name: &str) -> Self {
        Self { name: name.into(), type_name: type_name.into(), is_plain: false, is_masked: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Null,
    Bool(bool),
    Integer(i64),
    Float(Number),
    Text(String),
    /// The start of a value, and its full length in characters.
    Prefix(String, usize),
}

/// A value that borrows its text from the server's message. A `Cell` is the owned form.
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

const MARKER_START: &str = "…[truncated, ";
const MARKER_END: &str = " chars]";

/// Serializes as `to_json` does, without building a value for the common kinds.
impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Integer(value) => serializer.serialize_i64(*value),
            Self::Text(text) => serializer.serialize_str(text),
            _ => self.to_json().serialize(serializer),
        }
    }
}

impl Cell {
    pub fn new(field: Field, max_chars: usize) -> Self {
        match field {
            Field::Null => Self::Null,
            Field::Bool(value) => Self::Bool(value),
            Field::Integer(value) if value.unsigned_abs() <= MAX_SAFE_INTEGER => Self::Integer(value),
            Field::Integer(value) => Self::Text(value.to_string()),
            // PostgreSQL's digits are kept. NaN and the infinities are not JSON numbers, so they stay text.
            Field::Float(digits) => match digits.parse() {
                Ok(number) => Self::Float(number),
                Err(_) => Self::Text(digits.into()),
            },
            // A text has no more characters than bytes, so a short one need not be counted.
            Field::Text(whole) if whole.len() <= max_chars => Self::Text(whole.into()),
            Field::Text(whole) => Self::from_text(whole, whole.chars().count(), max_chars),
            Field::Prefix(start, full_chars) => Self::from_text(start, full_chars, max_chars),
        }
    }

    /// `start` is the whole or the beginning of a text of `full_chars` characters.
    fn from_text(start: &str, full_chars: usize, max_chars: usize) -> Self {
        if full_chars <= max_chars && full_chars <= start.chars().count() {
            return Self::Text(start.into());
        }
        Self::Prefix(prefix(start, max_chars).into(), full_chars)
    }

    /// A copy with its text cut to `max_chars`, unless the marker would take more room than the cut saves.
    pub fn narrowed(&self, max_chars: usize) -> Self {
        let narrowed = match self {
            Self::Text(text) => Self::new(Field::Text(text), max_chars),
            Self::Prefix(start, full_chars) => Self::from_text(start, *full_chars, max_chars),
            _ => return self.clone(),
        };
        if narrowed.chars() < self.chars() { narrowed } else { self.clone() }
    }

    pub fn is_cut(&self) -> bool {
        matches!(self, Self::Prefix(..))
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
            Self::Integer(value) => integer_chars(*value),
            Self::Float(value) => value.as_str().len(),
            Self::Text(text) => escaped_chars(text) + 2,
            Self::Prefix(start, full_chars) => escaped_chars(start) + escaped_chars(&marker(*full_chars)) + 2,
        }
    }
}

/// The characters that a row takes in a JSON list, with its comma.
pub fn row_chars(row: &[Cell]) -> usize {
    let cells: usize = row.iter().map(Cell::chars).sum();
    let inner_commas = row.len().saturating_sub(1);
    cells + inner_commas + "[],".len()
}

/// `text`, or its start and a marker when it has more than `max_chars`.
pub fn cut(text: &str, max_chars: usize) -> String {
    let kept = prefix(text, max_chars);
    if kept.len() == text.len() {
        return text.to_owned();
    }
    format!("{kept}{}", marker(text.chars().count()))
}

/// The first `max_chars` characters of `text`.
pub fn prefix(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

/// Whether `text` holds the marker that ends a cut value.
pub fn holds_cut_marker(text: &str) -> bool {
    split_at_cut_marker(text).is_some()
}

/// What stands before the first marker, the marker, and what follows it.
pub fn split_at_cut_marker(text: &str) -> Option<(&str, &str, &str)> {
    if text.is_ascii() {
        return None;
    }
    text.match_indices(MARKER_START).find_map(|(at, _)| {
        let rest = &text[at + MARKER_START.len()..];
        let after_length = rest.trim_start_matches(|character: char| character.is_ascii_digit());
        let after = after_length.strip_prefix(MARKER_END).filter(|_| after_length.len() < rest.len())?;
        Some((&text[..at], &text[at..text.len() - after.len()], after))
    })
}

/// Whether a spreadsheet would run the text. It reads a signed number or amount, such as `-$5`, as a number.
/// A formula behind apostrophes counts too, so that an import can take off exactly the one that an export adds.
pub fn is_formula(text: &str) -> bool {
    match text.trim_start_matches('\'').trim_start_matches([' ', '\n']).as_bytes() {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || b".,$".contains(byte)),
        _ => false,
    }
}

/// A repeated name gets a number, since a reader that goes by names would keep only one of the two.
pub fn distinct_names<'a>(given: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut taken: HashSet<String> = given.clone().map(str::to_owned).collect();
    let mut names = Vec::new();
    for original in given {
        let mut name = original.to_owned();
        if names.contains(&name) {
            let mut number = 1;
            while taken.contains(&name) {
                number += 1;
                name = format!("{original}_{number}");
            }
            taken.insert(name.clone());
        }
        names.push(name);
    }
    names
}

fn marker(full_chars: usize) -> String {
    format!("{MARKER_START}{full_chars}{MARKER_END}")
}

fn integer_chars(value: i64) -> usize {
    let digits = value.unsigned_abs().max(1).ilog10() as usize + 1;
    if value < 0 { digits + 1 } else { digits }
}

/// The characters that `text` takes inside a JSON string.
fn escaped_chars(text: &str) -> usize {
    let mut chars = 0;
    for &byte in text.as_bytes() {
        chars += usize::from(ESCAPED_CHARS[usize::from(byte)]);
    }
    chars
}

static ESCAPED_CHARS: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < table.len() {
        table[byte] = match byte as u8 {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
            // Other control characters are written as `\u0001`.
            ..0x20 => 6,
            // These bytes continue a character that has already been counted.
            0x80..0xc0 => 0,
            _ => 1,
        };
        byte += 1;
    }
    table
};
