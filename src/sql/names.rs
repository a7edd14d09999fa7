//! Writes names and text so that SQL reads them back unchanged, and reads names as SQL would.

use super::keywords::is_keyword;
use super::lexer::tokenize;
use super::shape::{dotted_name, name_parts};

/// Quotes only where needed, to keep results short.
pub fn quote_name(name: &str) -> String {
    let plain = name.starts_with(|first: char| first.is_ascii_lowercase() || first == '_')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !is_keyword(name);
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote_name(schema), quote_name(name))
}

pub fn quote_list(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| quote_name(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Reads the same whatever `standard_conforming_strings` is.
pub fn quote_text(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// An array's text, as in `{"a","b"}`.
pub fn text_array<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let mut array = String::from("{");
    for item in items {
        array += if array.len() == 1 { "\"" } else { ",\"" };
        for character in item.chars() {
            if character == '"' || character == '\\' {
                array.push('\\');
            }
            array.push(character);
        }
        array.push('"');
    }
    array + "}"
}

/// The parts of a dotted name such as `app."Order Items"`, or None if SQL would not read it as one.
pub fn parse_name(text: &str) -> Option<Vec<String>> {
    let tokens = tokenize(text).ok()?;
    let (name, rest) = dotted_name(&tokens);
    (!name.is_empty() && rest.is_empty()).then(|| name_parts(name))
}
