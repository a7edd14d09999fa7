//! The values of JSON members, and of hstore keys, whose name says that they hold a credential.

use super::Secret;
use super::quotes::{LONGEST_QUOTE, double_quoted_end, is_quoting};
use super::text::Text;
use crate::secrets::names::is_credential;

const LONGEST_NAME: usize = 128;

/// `at` is the last byte of the quote that closes the member's name.
pub fn member_value(text: Text, at: usize) -> Option<Secret> {
    let name_end = text.run_start(at, LONGEST_QUOTE - 1, is_quoting);
    let name_start = text.run_start(name_end, LONGEST_NAME, |byte| !is_quoting(byte));
    let quote_range = name_end..at + 1;
    let quote = &text.bytes[quote_range.clone()];
    if !text.bytes[..name_start].ends_with(quote) {
        return None;
    }
    let name = str::from_utf8(&text.bytes[name_start..name_end]).ok()?;
    // A sentence that ends in "password" is a label, not a name.
    if !is_credential(name) || name.matches(' ').count() > 2 {
        return None;
    }
    let separator = text.skip_spaces(at + 1);
    let start = skip_blanks(text, separator + if text.has(separator, "=>") { 2 } else { 1 });
    if text.rest(start).starts_with(quote) {
        let content = start + quote.len();
        return Some(Secret::bare(content..double_quoted_end(text, content, quote)));
    }
    let end = match text.rest(start) {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
            text.run_end(start, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        }
        [b'[' | b'{', ..] => container_end(text, start, quote)?,
        _ => return None,
    };
    Some(Secret { range: start..end, quote: quote_range })
}

/// Skips white space, also where an outer string has escaped it.
fn skip_blanks(text: Text, mut at: usize) -> usize {
    loop {
        at = text.skip_spaces(at);
        let letter = text.short_run_end(at, LONGEST_QUOTE, |byte| byte == b'\\');
        if letter == at || !matches!(text.byte(letter), b'n' | b'r' | b't') {
            return at;
        }
        at = letter + 1;
    }
}

/// The offset just past an array or object, or None if it is empty.
fn container_end(text: Text, start: usize, quote: &[u8]) -> Option<usize> {
    if matches!(text.byte(skip_blanks(text, start + 1)), b']' | b'}') {
        return None;
    }
    let mut depth = 0usize;
    let mut at = start;
    while at < text.end() {
        if text.rest(at).starts_with(quote) {
            at = double_quoted_end(text, at + quote.len(), quote);
            if text.rest(at).starts_with(quote) {
                at += quote.len();
            }
            continue;
        }
        match text.byte(at) {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return Some(at + 1),
            b']' | b'}' => depth -= 1,
            // An outer string ends here.
            b'"' => return Some(at),
            _ => {}
        }
        at += 1;
    }
    Some(text.end())
}
