//! Keeps a long array parameter as JSON text, and reads it an item at a time. As a `Value`, each item takes 100 bytes.

use serde_json::{Deserializer, Value};
use std::sync::Arc;

const LONG_BYTES: usize = 64 * 1024;
/// The only key of the object that stands for a long array in a request. No jsonb value can have it.
const TEXT_KEY: &str = "\0list";

/// An array, as `Value::to_string` would write it.
#[derive(Clone, Debug)]
pub struct JsonList(Arc<str>);

impl JsonList {
    /// From an array, or from what `parse_request` has put in its place.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Array(_) => Some(Self(value.to_string().into())),
            Value::Object(members) if members.len() == 1 => Self::parse(members.get(TEXT_KEY)?.as_str()?),
            _ => None,
        }
    }

    /// None unless the text is a JSON array.
    pub fn parse(text: &str) -> Option<Self> {
        compact(text).map(|text| Self(text.into()))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn items(&self) -> impl Iterator<Item = Value> {
        let mut rest = self.text();
        // Each item follows one bracket or comma.
        std::iter::from_fn(move || {
            let (item, after) = first_value(rest.get(1..)?)?;
            rest = after;
            Some(item)
        })
    }
}

/// Like `serde_json::from_slice`, but a long array among the items of `params` stays text, for `JsonList::of`.
pub fn parse_request(text: &[u8]) -> serde_json::Result<Value> {
    let (mut rewritten, mut copied) = (Vec::new(), 0);
    for span in long_array_parameters(text) {
        // What is not valid stays, for the parser to report.
        let Some(list) = str::from_utf8(&text[span.clone()]).ok().and_then(compact) else { break };
        rewritten.extend_from_slice(&text[copied..span.start]);
        serde_json::to_writer(&mut rewritten, &Value::from_iter([(TEXT_KEY, list)]))?;
        copied = span.end;
    }
    if copied == 0 {
        return serde_json::from_slice(text);
    }
    rewritten.extend_from_slice(&text[copied..]);
    serde_json::from_slice(&rewritten)
}

fn long_array_parameters(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let mut spans = Vec::new();
    if text.len() < LONG_BYTES {
        return spans;
    }
    // The depth inside the open `params` array, and where its latest item starts.
    let (mut params_depth, mut item_start) = (None, 0);
    let (mut depth, mut follows_params, mut at) = (0, false, 0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => {
                follows_params = text[at..].starts_with(b"\"params\"");
                at += 1;
                while let Some(&byte) = text.get(at).filter(|byte| **byte != b'"') {
                    at += if byte == b'\\' { 2 } else { 1 };
                }
            }
            b',' => follows_params = false,
            b'[' | b'{' => {
                if params_depth == Some(depth) {
                    item_start = at;
                } else if params_depth.is_none() && follows_params && byte == b'[' {
                    params_depth = Some(depth + 1);
                }
                depth += 1;
            }
            b']' | b'}' => {
                params_depth = params_depth.filter(|inside| *inside < depth);
                depth -= 1;
                if params_depth == Some(depth) && byte == b']' && at - item_start >= LONG_BYTES {
                    spans.push(item_start..at + 1);
                }
            }
            _ => {}
        }
        at += 1;
    }
    spans
}

/// The array without its blanks and needless escapes. None if the text is anything else.
fn compact(text: &str) -> Option<String> {
    let mut rest = text.trim_ascii().strip_prefix('[')?.strip_suffix(']')?.trim_ascii();
    let mut list = String::from("[");
    while !rest.is_empty() {
        if list.len() > 1 {
            rest = rest.trim_ascii_start().strip_prefix(',')?;
            list.push(',');
        }
        if let Some((digits, after)) = plain_integer(rest) {
            list += digits;
            rest = after;
        } else {
            let (item, after) = first_value(rest)?;
            list += &item.to_string();
            rest = after;
        }
    }
    Some(list + "]")
}

/// The value at the start of the text, and what follows it.
fn first_value(text: &str) -> Option<(Value, &str)> {
    if let Some((digits, after)) = plain_integer(text) {
        return Some((digits.parse::<u64>().ok()?.into(), after));
    }
    let mut values = Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

/// The longest lists are of ids, which need no parser.
fn plain_integer(text: &str) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let length = bytes.iter().position(|byte| !byte.is_ascii_digit())?;
    let is_plain = bytes[length] == b',' && (length == 1 || (length > 1 && length < 20 && bytes[0] != b'0'));
    is_plain.then(|| text.split_at(length))
}
