//! Chooses the types of a new table. A column is text unless every value in it clearly is something else.

use super::Kind;
use super::column::is_null_word;
use super::dates::{ORDERS, SpelledDate};
use super::numbers::{Number, is_digits};
use super::record::{Form, Record};
use super::table::FileTable;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Boolean,
    Bigint,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
    Jsonb,
    Text,
}

pub fn columns(table: &FileTable) -> Result<Vec<(&'static str, Kind)>> {
    let mut types: Vec<Option<Type>> = vec![None; table.headers.len()];
    let (mut rows, mut record) = (table.rows(), Record::default());
    while rows.next(&mut record)? {
        for (index, so_far) in types.iter_mut().enumerate().filter(|(_, so_far)| **so_far != Some(Type::Text)) {
            let (text, form) = record.field(index);
            let text = text.trim();
            if !text.is_empty() && !is_null_word(text) {
                let own = type_of(text, form);
                *so_far = Some(so_far.map_or(own, |so_far| common(so_far, own)));
            }
        }
    }
    let described = |guessed: Option<Type>| match guessed.unwrap_or(Type::Text) {
        Type::Boolean => ("boolean", Kind::Boolean),
        Type::Bigint => ("bigint", Kind::Integer),
        Type::Numeric => ("numeric", Kind::Number),
        Type::Date => ("date", Kind::Date),
        Type::Timestamp => ("timestamp", Kind::Timestamp),
        Type::Timestamptz => ("timestamptz", Kind::Timestamptz),
        Type::Jsonb => ("jsonb", Kind::Json),
        Type::Text => ("text", Kind::Text),
    };
    Ok(types.into_iter().map(described).collect())
}

fn common(one: Type, other: Type) -> Type {
    match (one, other) {
        _ if one == other => one,
        (Type::Bigint, Type::Numeric) | (Type::Numeric, Type::Bigint) => Type::Numeric,
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
        _ => Type::Text,
    }
}

fn type_of(text: &str, form: Form) -> Type {
    let is_boolean = matches!(text, "t" | "f") || ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(text));
    match form {
        Form::JsonString => date_type(text).unwrap_or(Type::Text),
        _ if is_boolean => Type::Boolean,
        Form::Json if text.starts_with(['{', '[']) => Type::Jsonb,
        Form::Json => number_type(text).unwrap_or(Type::Numeric),
        _ => number_type(text).or_else(|| date_type(text)).unwrap_or(Type::Text),
    }
}

/// None for what may be a code, an address or a telephone number: 007, +4930, 12E3, 10.100.200.250, 555 123.
fn number_type(text: &str) -> Option<Type> {
    let number = Number::parse(text)?;
    let has_leading_zero = matches!(number.digits.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if has_leading_zero || number.currency.is_some() || text.starts_with('+') || text.ends_with(['.', ',', '-', ')']) {
        return None;
    }
    if is_digits(number.digits) && number.exponent.is_empty() {
        return number.digits.parse::<i64>().is_ok().then_some(Type::Bigint);
    }
    let is_address = number.digits.matches('.').count() == 3 && !number.digits.contains(',');
    ((number.has_point_or_comma() && !is_address) || number.exponent.contains(['+', '-'])).then_some(Type::Numeric)
}

/// None with a year of two digits, since 1.2.10 may be a version.
fn date_type(text: &str) -> Option<Type> {
    let date = SpelledDate::parse(text).filter(|date| !date.has_short_year())?;
    ORDERS.iter().find_map(|order| date.read(*order))?;
    if date.time.is_empty() {
        return Some(Type::Date);
    }
    let after_clock = date.time.trim_start_matches(|it: char| it.is_ascii_digit() || it == ':' || it == '.');
    let clock = &date.time[..date.time.len() - after_clock.len()];
    let (hours, _) = clock.split_once(':')?;
    // The server would round what is finer than a microsecond.
    if hours.parse::<u8>().ok()? > 23 || clock.split_once('.').is_some_and(|(_, fraction)| fraction.len() > 6) {
        return None;
    }
    let is_offset = |zone: &str| zone.strip_prefix(['+', '-']).is_some_and(|it| it.split(':').all(is_digits));
    match after_clock.trim_start() {
        "" | "AM" | "PM" | "am" | "pm" => Some(Type::Timestamp),
        zone if matches!(zone, "Z" | "UTC" | "GMT") || is_offset(zone) => Some(Type::Timestamptz),
        _ => None,
    }
}
