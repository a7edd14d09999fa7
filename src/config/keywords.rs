//! Reads libpq's connection strings, such as `host=db dbname='my shop'`.
//!
//! No error repeats an unknown word: it may be the rest of a password that lacks its quotes.

use super::url::ConnectionParameters;

/// Whether this starts with a word and `=`, as no URL does.
pub fn is_connection_string(text: &str) -> bool {
    let Some((name, _)) = unquoted(text).split_once('=') else { return false };
    let name = name.trim();
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

pub fn parse(text: &str) -> Result<ConnectionParameters, String> {
    let mut url = ConnectionParameters::default();
    let mut rest = unquoted(text);
    let mut position = 0;
    while !rest.is_empty() {
        position += 1;
        let (name, after) = rest.split_once('=').unwrap_or_default();
        let (value, after) = read_value(after.trim_start()).ok_or("has a quote that is not closed")?;
        if !url.read_keyword(name.trim(), value)? {
            return Err(format!(
                "has something other than a libpq keyword=value as item {position}; \
                 write host=db dbname=shop user=me password='with spaces'"
            ));
        }
        rest = after.trim_start();
    }
    // The last of a repeated keyword wins.
    url.fields.reverse();
    Ok(url)
}

/// An env file may leave its own quotes around the whole string.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    for quote in ['"', '\''] {
        if let Some(inner) = text.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)) {
            return inner.trim();
        }
    }
    text
}

/// The value at the start of `text`, and what follows it. None if its quote is not closed.
fn read_value(text: &str) -> Option<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let mut characters = text[usize::from(is_quoted)..].chars();
    let mut value = String::new();
    while let Some(character) = characters.next() {
        let is_end = if is_quoted { character == '\'' } else { character.is_ascii_whitespace() };
        match character {
            _ if is_end => return Some((value, characters.as_str())),
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (!is_quoted).then_some((value, ""))
}
