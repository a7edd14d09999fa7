//! Keeps a long array parameter as JSON text, and reads it an item at a time. As a `Value`, each item takes 100 bytes.

use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

const LONG_BYTES: usize = 64 * 1024;
/// The only key of the object that stands for a long array in a request. No jsonb value can have it.
const TEXT_KEY: &str = "\0list";
/// At most these enclose a list of parameters: a batch, a message, `params`, `arguments`, `statements` and one of them.
const ENCLOSING_LEVELS: usize = 6;

/// An array, as `Value::to_string` would write it.
#[derive(Clone, Debug)]
pub struct JsonList(Arc<str>);

impl JsonList {
    /// Takes an array, or the object that `parse_request` has put in its place.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Array(_) => Some(Self(value.to_string().into())),
            Value::Object(members) if members.len() == 1 => Self::parse(members.get(TEXT_KEY)?.as_str()?),
            _ => None,
        }
    }

    /// Returns None unless the text is a JSON array.
    pub fn parse(text: &str) -> Option<Self> {
        let array = serde_json::from_str::<&RawValue>(text).ok().filter(|raw| is_array(raw.get()))?;
        let mut compact = String::from("[");
        for item in array_items(array.get()) {
            if compact.len() > 1 {
                compact.push(',');
            }
            compact += &item.ok()?.to_string();
        }
        compact.push(']');
        Some(Self(compact.into()))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn items(&self) -> impl Iterator<Item = Value> {
        array_items(self.text()).map_while(Result::ok)
    }
}

/// Like `serde_json::from_slice`, but a long array among the items of `params` stays text, for `JsonList::of`.
pub fn parse_request(bytes: &[u8]) -> serde_json::Result<Value> {
    let parsed = str::from_utf8(bytes).ok().and_then(|text| parse_enclosing(text, ENCLOSING_LEVELS).ok());
    // An invalid request is parsed again as a whole, so that the error gives its position in the line.
    parsed.map_or_else(|| serde_json::from_slice(bytes), Ok)
}

/// Parses a value that may hold a list of parameters, no more than `levels` deep.
fn parse_enclosing(text: &str, levels: usize) -> serde_json::Result<Value> {
    if text.len() < LONG_BYTES || levels == 0 {
        return serde_json::from_str(text);
    }
    if is_array(text) {
        return parse_items(text, |item| parse_enclosing(item, levels - 1));
    }
    if !text.trim_ascii_start().starts_with('{') {
        return serde_json::from_str(text);
    }
    let mut object = Map::new();
    for (name, member) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
        let value = match name.as_str() {
            "params" if is_array(member.get()) => parse_items(member.get(), parse_parameter)?,
            "params" | "arguments" | "statements" => parse_enclosing(member.get(), levels - 1)?,
            _ => serde_json::from_str(member.get())?,
        };
        object.insert(name, value);
    }
    Ok(object.into())
}

fn parse_items(array: &str, parse: impl Fn(&str) -> serde_json::Result<Value>) -> serde_json::Result<Value> {
    serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(|item| parse(item.get())).collect()
}

fn parse_parameter(text: &str) -> serde_json::Result<Value> {
    if text.len() >= LONG_BYTES && is_array(text) && array_items(text).all(|item| item.is_ok()) {
        return Ok(Value::from_iter([(TEXT_KEY, text)]));
    }
    serde_json::from_str(text)
}

fn is_array(json: &str) -> bool {
    json.trim_ascii_start().starts_with('[')
}

/// Parses the items of a well-formed array one at a time. An item can still fail, as by being nested too deeply.
fn array_items(array: &str) -> impl Iterator<Item = serde_json::Result<Value>> {
    let mut rest = array;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start().strip_prefix(['[', ','])?.trim_ascii_start();
        if rest.starts_with(']') {
            return None;
        }
        let mut values = Deserializer::from_str(rest).into_iter();
        let item = values.next()?;
        rest = &rest[values.byte_offset()..];
        Some(item)
    })
}
