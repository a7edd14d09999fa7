//! Cuts JSON Lines into records, with a field for each key. Numbers and nested values keep their text.

use super::record::{Form, MAX_COLUMNS, MAX_ROW_BYTES, Record, at_line, too_long, too_wide};
use super::source::{Source, Text};
use crate::error::Result;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, Read};

pub struct JsonRecords {
    source: Source,
    text: Text,
    bytes: Vec<u8>,
    line: u64,
    keys: Keys,
}

/// In the order in which they first occur, so every reading of a file numbers them alike.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    positions: HashMap<String, usize>,
    current: String,
}

impl JsonRecords {
    pub fn new(source: &Source) -> Self {
        Self { source: source.clone(), text: source.text(), bytes: Vec::new(), line: 0, keys: Keys::default() }
    }

    pub fn all_keys(mut self) -> Result<Vec<String>> {
        let mut record = Record::default();
        while self.next(&mut record)? {}
        Ok(self.keys.names)
    }

    /// Returns false at the end of the file.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            self.bytes.clear();
            self.line += 1;
            let read = self.text.by_ref().take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut self.bytes);
            match read.map_err(|error| self.source.unreadable(&error))? {
                0 => return Ok(false),
                MAX_ROW_BYTES => return Err(too_long(self.line)),
                _ if self.bytes.trim_ascii().is_empty() => {}
                _ => break,
            }
        }
        record.line = self.line;
        record.text.clear();
        record.fields.clear();
        let mut parser = serde_json::Deserializer::from_str(self.source.checked(&self.bytes, self.line)?);
        let parsed = parser.deserialize_map(Members { keys: &mut self.keys, record }).and_then(|()| parser.end());
        if self.keys.names.len() > MAX_COLUMNS {
            return Err(too_wide(self.line));
        }
        parsed.map(|()| true).map_err(|error| {
            // The parser's words may quote a value, and count lines from this one.
            let cause = match error.to_string().split(" at line ").next() {
                Some(cause) if !cause.starts_with("invalid type") => format!(" ({cause})"),
                _ => String::new(),
            };
            at_line(self.line, &format!("this is not a JSON object that can be loaded{cause}"))
                .hint("JSON Lines has one whole object on each line, with no array around them and no commas between.")
        })
    }
}

impl Keys {
    /// Of the current key. Most lines have their keys in the same order, so `likely` saves hashing it.
    fn position(&mut self, likely: usize) -> usize {
        if self.names.get(likely) == Some(&self.current) {
            return likely;
        }
        self.positions.get(&self.current).copied().unwrap_or_else(|| {
            self.positions.insert(self.current.clone(), self.names.len());
            self.names.push(self.current.clone());
            self.names.len() - 1
        })
    }
}

struct Members<'a> {
    keys: &'a mut Keys,
    record: &'a mut Record,
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> std::result::Result<(), A::Error> {
        let (Record { text, fields, .. }, mut likely) = (self.record, 0);
        while let Some((key, value)) = members.next_entry::<&RawValue, &RawValue>()? {
            self.keys.current.clear();
            push_string(key.get(), &mut self.keys.current)?;
            let (position, start) = (self.keys.position(likely), text.len());
            let form = match value.get() {
                "null" => Form::Null,
                string if string.starts_with('"') => push_string(string, text).map(|()| Form::JsonString)?,
                other => {
                    text.push_str(other);
                    Form::Json
                }
            };
            if position >= MAX_COLUMNS {
                return Err(de::Error::custom("too many keys"));
            } else if position >= fields.len() {
                fields.resize(position + 1, (0..0, Form::Null));
            } else if fields[position].1 != Form::Null {
                return Err(de::Error::custom("a key occurs twice"));
            }
            fields[position] = (start..text.len(), form);
            likely = position + 1;
        }
        Ok(())
    }
}

/// Appends the text of a JSON string.
fn push_string<E: de::Error>(json: &str, text: &mut String) -> std::result::Result<(), E> {
    if !json.contains('\\') {
        text.push_str(&json[1..json.len() - 1]);
        return Ok(());
    }
    text.push_str(&serde_json::from_str::<String>(json).map_err(E::custom)?);
    Ok(())
}
