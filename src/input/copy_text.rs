//! Writes values in COPY's text format.

use crate::error::{Error, Result};
use serde_json::Value;

pub const NULL: &[u8] = b"\\N";

pub fn write(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (bytes, mut written) = (text.as_bytes(), 0);
    for (at, &byte) in bytes.iter().enumerate() {
        if byte > b'\r' && byte != b'\\' {
            continue;
        }
        let letter = match byte {
            b'\\' => b'\\',
            b'\t' => b't',
            b'\n' => b'n',
            b'\r' => b'r',
            0 => return Err(Error::arguments("it holds a zero byte, which PostgreSQL cannot store")),
            _ => continue,
        };
        out.extend_from_slice(&bytes[written..at]);
        out.extend_from_slice(&[b'\\', letter]);
        written = at + 1;
    }
    out.extend_from_slice(&bytes[written..]);
    Ok(())
}

/// PostgreSQL's literal for a JSON array. An array within it is a further dimension.
pub fn array_literal(items: &[Value]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let elements = items.iter().map(|item| match item {
        Value::Null => "NULL".to_owned(),
        Value::Array(inner) => array_literal(inner),
        Value::String(text) => quoted(text),
        other => quoted(&other.to_string()),
    });
    format!("{{{}}}", elements.collect::<Vec<_>>().join(","))
}
