//! Binds JSON values as text or writes them as literals, so that PostgreSQL reads them with its own rules and keeps every digit.

use crate::error::{Error, Result};
use crate::json_list::JsonList;
use crate::sql::guard::Statement;
use crate::sql::names::quote_text;
use crate::sql::placeholders::fill;
use crate::sql::usage::{Role, Usage};
use postgres::types::private::BytesMut;
use postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};
use serde_json::{Number, Value};
use std::borrow::{Borrow, Cow};

const DECLARED_TYPES: &str = "int, long, double, bool, date, time, timestamp, json, jsonb or string";

/// A longer statement is prepared, which keeps its values out of its text, and our copies of it few.
const MAX_LITERAL_BYTES: usize = 100_000;
/// Every type that reads a whole number below this as a number holds it exactly, even `real`.
const EXACT_IN_ANY_TYPE: u64 = 1 << 24;

#[derive(Clone, Debug)]
pub struct Param {
    value: Given,
    /// The type of the value, or the one that its items share.
    element: Option<Type>,
    /// None lets PostgreSQL infer it.
    pub(super) declared: Option<Type>,
}

#[derive(Clone, Debug)]
enum Given {
    Array(JsonList),
    Other(Value),
}

/// A parameter's bytes, ready to send.
#[derive(Debug)]
pub(super) enum Bound {
    Text(Option<String>),
    Binary(Option<Vec<u8>>),
}

impl Param {
    /// Reads a JSON value, or `{"type":T,"value":V}`.
    pub fn new(value: &Value) -> Self {
        let Some((name, inner)) = as_declaration(value) else {
            return Self::of(value, None);
        };
        let declared = match name.trim().to_ascii_lowercase().as_str() {
            "int" => Some(Type::INT4),
            "long" => Some(Type::INT8),
            "double" => Some(Type::FLOAT8),
            "bool" => Some(Type::BOOL),
            "date" => Some(Type::DATE),
            "time" => Some(Type::TIME),
            // A plain timestamp would drop the zone without a word.
            "timestamp" if inner.as_str().is_some_and(has_zone) => Some(Type::TIMESTAMPTZ),
            "timestamp" => Some(Type::TIMESTAMP),
            "json" => Some(Type::JSON),
            "jsonb" => Some(Type::JSONB),
            "string" if inner.is_number() || inner.is_boolean() => {
                return Self::of(&inner.to_string().into(), None);
            }
            "string" => None,
            _ => return Self::of(value, None),
        };
        Self::of(inner, declared)
    }

    fn of(value: &Value, declared: Option<Type>) -> Self {
        let Some(list) = JsonList::of(value) else {
            return Self { value: Given::Other(value.clone()), element: element_type(value), declared };
        };
        let element = list.items().filter_map(|item| element_type(&item)).reduce(wider);
        Self { value: Given::Array(list), element, declared }
    }

    /// The value as JSON text, for a person to read.
    pub fn text(&self) -> String {
        match &self.value {
            Given::Array(list) => list.text().to_owned(),
            Given::Other(value) => value.to_string(),
        }
    }

    /// The value, with a string as it is.
    pub fn plain_text(&self) -> String {
        if let Given::Other(Value::String(text)) = &self.value { text.clone() } else { self.text() }
    }

    pub(super) fn is_array(&self) -> bool {
        matches!(self.value, Given::Array(_))
    }

    /// The type of the literal, such as `1.5` or `ARRAY[1, 2]`. A string, NULL or object has none.
    pub(super) fn literal_type(&self) -> Option<Type> {
        match (self.is_array(), self.element.clone()?) {
            (_, Type::JSON) | (false, Type::TEXT) => None,
            (false, scalar) => Some(scalar),
            (true, Type::BOOL) => Some(Type::BOOL_ARRAY),
            (true, Type::INT4) => Some(Type::INT4_ARRAY),
            (true, Type::INT8) => Some(Type::INT8_ARRAY),
            (true, Type::NUMERIC) => Some(Type::NUMERIC_ARRAY),
            (true, _) => Some(Type::TEXT_ARRAY),
        }
    }

    /// The type that the JSON value suggests, for when the statement suggests none.
    pub(super) fn natural_type(&self) -> Type {
        self.literal_type().unwrap_or_else(|| match self.element {
            Some(Type::JSON) => Type::JSON,
            _ if self.is_array() => Type::TEXT_ARRAY,
            _ => Type::TEXT,
        })
    }

    /// Whether reading the value as this type gives what converting its literal would.
    pub(super) fn fits(&self, target: &Type) -> bool {
        match (&self.value, item_type(target)) {
            (Given::Array(list), Some(element)) => list.items().all(|item| item_fits(&item, target, element)),
            (Given::Array(_), None) => true,
            (Given::Other(value), _) => fits(value, target),
        }
    }

    /// `delimiter` stands between the items, should the target be an array.
    pub(super) fn bind(&self, target: &Type, delimiter: char) -> Result<Bound> {
        let target = base_type(target);
        let text = match (&self.value, target.kind()) {
            (Given::Other(Value::Null), _) => return Ok(Bound::Text(None)),
            (Given::Array(list), Kind::Array(element)) => array_literal(list.items(), element, delimiter),
            // Clients that follow the input schema send an array as its JSON text.
            (Given::Other(Value::String(text)), Kind::Array(element)) => JsonList::parse(text)
                .map_or_else(|| text.clone(), |list| array_literal(list.items(), element, delimiter)),
            (Given::Other(Value::Number(number)), _) => number_text(number, target).to_owned(),
            (Given::Other(value), _) if as_declaration(value).is_some() && !is_json(target) => {
                return Err(Error::arguments(format!(
                    "A parameter's type must be {DECLARED_TYPES}. Or cast it: ?::uuid."
                )));
            }
            _ => self.plain_text(),
        };
        if text.contains('\0') {
            return Err(Error::arguments("PostgreSQL text cannot hold a NUL character. Pass bytes as bytea: \\x00."));
        }
        Ok(Bound::Text(Some(text)))
    }
}

/// The statement with its values written in. None if one of them needs the server to choose its type.
pub(super) fn with_literals<'a>(statement: &'a Statement, params: &[Param]) -> Option<Cow<'a, str>> {
    let (mut literals, mut bytes) = (Vec::new(), statement.text().len());
    for (param, usage) in params.iter().zip(&statement.usages) {
        let literal = param.literal(usage).filter(|_| !usage.follows_name)?;
        bytes += literal.len() * usage.uses;
        literals.push(literal);
    }
    (bytes <= MAX_LITERAL_BYTES).then(|| fill(statement.text(), &literals))
}

impl Param {
    /// SQL that means what the bound value would, or else is rejected by the server. It follows the first choices of
    /// `typing`: a value for a column takes that column's type, and any other has its literal's.
    fn literal(&self, usage: &Usage) -> Option<String> {
        let quoted = |target: &Type| match self.bind(target, ',').ok()? {
            Bound::Text(Some(text)) => Some(quote_text(&text)),
            _ => Some("NULL".to_owned()),
        };
        let cast = |target: Type| Some(format!("{}::pg_catalog.{}", quoted(&target)?, target.name()));
        if self.declared.is_some() || usage.role == Role::AnyType {
            return cast(self.declared.clone().unwrap_or_else(|| self.natural_type()));
        }
        match &self.value {
            Given::Array(list) if usage.is_array && list.items().all(|item| is_exact_in_any_type(&item)) => {
                quoted(&Type::TEXT_ARRAY)
            }
            // Stored or cast, it may stand for JSON. And 7.0 stands for 7 where that lets an index serve.
            Given::Array(_) if usage.role != Role::Operand && !usage.is_array => None,
            Given::Array(_) if self.element == Some(Type::NUMERIC) => None,
            Given::Array(_) => cast(self.literal_type()?),
            Given::Other(value) if usage.role == Role::ColumnValue && is_exact_in_any_type(value) => {
                quoted(&Type::TEXT)
            }
            Given::Other(Value::Number(_)) if self.element == Some(Type::NUMERIC) && self.fits(&Type::INT8) => None,
            // With a sign it cannot be taken for a column's position, as in ORDER BY.
            Given::Other(Value::Number(number)) => Some(format!("+ {number}")),
            Given::Other(Value::Bool(value)) => Some(value.to_string()),
            Given::Other(_) => quoted(&Type::TEXT),
        }
    }
}

/// Whether the value can do without a type of its own, whichever the server gives it.
fn is_exact_in_any_type(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_u64().is_some_and(|number| number < EXACT_IN_ANY_TYPE),
        other => !other.is_array() && !other.is_object(),
    }
}

fn as_declaration(value: &Value) -> Option<(&str, &Value)> {
    let object = value.as_object().filter(|object| object.len() == 2)?;
    Some((object.get("type")?.as_str()?, object.get("value")?))
}

/// Whether anything but AM or PM follows the time of day.
fn has_zone(timestamp: &str) -> bool {
    timestamp.split_once(':').is_some_and(|(_, time)| {
        let suffix = time.trim_start_matches(|character: char| character.is_ascii_digit() || ":.".contains(character));
        !["", "am", "pm", "bc", "ad"].iter().any(|plain| suffix.trim().eq_ignore_ascii_case(plain))
    })
}

/// The type of a value, or the one that all the items of an array share. None if there is nothing but NULL.
fn element_type(value: &Value) -> Option<Type> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some(Type::BOOL),
        Value::Number(number) => Some(match number.as_i64() {
            Some(integer) if i32::try_from(integer).is_ok() => Type::INT4,
            Some(_) => Type::INT8,
            None => Type::NUMERIC,
        }),
        Value::String(_) => Some(Type::TEXT),
        Value::Object(_) => Some(Type::JSON),
        Value::Array(items) => items.iter().filter_map(element_type).reduce(wider),
    }
}

fn wider(one: Type, other: Type) -> Type {
    let order = [Type::BOOL, Type::INT4, Type::INT8, Type::NUMERIC, Type::TEXT, Type::JSON];
    order.into_iter().rfind(|candidate| *candidate == one || *candidate == other).unwrap_or(one)
}

fn fits(value: &Value, target: &Type) -> bool {
    let target = base_type(target);
    let number = match (value, target.kind()) {
        (Value::Array(items), Kind::Array(element)) => {
            return items.iter().all(|item| item_fits(item, target, element));
        }
        (Value::Number(number), _) => number,
        _ => return true,
    };
    let text = number_text(number, target);
    match *target {
        Type::INT2 => text.parse::<i16>().is_ok(),
        Type::INT4 => text.parse::<i32>().is_ok(),
        Type::INT8 => text.parse::<i64>().is_ok(),
        // A real is compared with a literal in double precision.
        Type::FLOAT4 => text.parse::<f32>().ok().map(f64::from) == text.parse().ok(),
        // Money is read by the rules of a locale, in which a point may separate thousands.
        Type::MONEY | Type::OID => number.is_u64(),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR => !text.contains(['e', 'E']),
        _ => true,
    }
}

fn item_fits(item: &Value, array: &Type, element: &Type) -> bool {
    fits(item, if item.is_array() { array } else { element })
}

/// The type of the items, if this is an array.
pub(super) fn item_type(target: &Type) -> Option<&Type> {
    if let Kind::Array(element) = base_type(target).kind() { Some(base_type(element)) } else { None }
}

fn base_type(mut target: &Type) -> &Type {
    while let Kind::Domain(base) = target.kind() {
        target = base;
    }
    target
}

fn is_json(target: &Type) -> bool {
    matches!(*base_type(target), Type::JSON | Type::JSONB)
}

/// Spreadsheets and data frames write whole numbers as 1.0, which an integer would refuse.
fn number_text<'a>(number: &'a Number, target: &Type) -> &'a str {
    let is_integer = matches!(*base_type(target), Type::INT2 | Type::INT4 | Type::INT8);
    match number.as_str().split_once('.') {
        Some((whole, fraction)) if is_integer && fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number.as_str(),
    }
}

fn array_literal(items: impl Iterator<Item = impl Borrow<Value>>, element: &Type, delimiter: char) -> String {
    let mut literal = String::from("{");
    for (index, item) in items.enumerate() {
        if index > 0 {
            literal.push(delimiter);
        }
        literal += &match item.borrow() {
            Value::Null => "NULL".to_owned(),
            Value::Array(inner) if !is_json(element) => array_literal(inner.iter(), element, delimiter),
            Value::String(text) => quoted_item(text),
            Value::Number(number) => quoted_item(number_text(number, element)),
            other => quoted_item(&other.to_string()),
        };
    }
    literal + "}"
}

fn quoted_item(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub(super) fn bind_texts(texts: impl IntoIterator<Item = String>) -> Vec<(Bound, Type)> {
    texts.into_iter().map(|text| (Bound::Text(Some(text)), Type::TEXT)).collect()
}

impl ToSql for Bound {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let bytes = match self {
            Self::Text(text) => text.as_deref().map(str::as_bytes),
            Self::Binary(bytes) => bytes.as_deref(),
        };
        out.extend_from_slice(bytes.unwrap_or_default());
        Ok(if bytes.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if matches!(self, Self::Text(_)) { Format::Text } else { Format::Binary }
    }

    to_sql_checked!();
}
