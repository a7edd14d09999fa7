//! Finds the content of a quoted string, however many times the text around it has been quoted again.
//!
//! Each further quoting doubles the length of a quote: `"` becomes `\"` or `""`, and `'` becomes `''`.
//! A string that is never closed runs to the end of the text.

use super::text::{Text, is_word};
use std::ops::Range;

/// A double quote, four quotings deep.
pub const LONGEST_QUOTE: usize = 16;

pub fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\')
}

/// Where the content of a JSON string ends, given how a double quote is written at its depth.
pub fn double_quoted_end(text: Text, start: usize, quote: &[u8]) -> usize {
    let mut at = start;
    loop {
        at = text.run_end(at, |byte| !is_quoting(byte));
        if at >= text.end() || text.rest(at).starts_with(quote) {
            return at;
        }
        if is_backslash(text, at, quote.len()) {
            at += quote.len();
            if text.rest(at).starts_with(quote) || is_backslash(text, at, quote.len()) {
                at += quote.len();
            }
        } else if text.byte(at) == b'"' {
            // An outer string ends here, unless the cut fell inside a quote.
            return if text.is_cut_at(text.short_run_end(at, quote.len(), is_quoting)) { text.end() } else { at };
        } else {
            at += 1;
        }
    }
}

fn is_backslash(text: Text, at: usize, width: usize) -> bool {
    text.short_run_end(at, width, |byte| byte == b'\\') == at + width
}

/// The content of the SQL string that starts at `at`. With `backslashes`, `\'` is an escape even without `E`.
pub fn sql_string(text: Text, at: usize, backslashes: bool) -> Option<Range<usize>> {
    match text.rest(at) {
        [b'\'', ..] => single_quoted(text, at, backslashes),
        [b'e' | b'E', b'\'', ..] => single_quoted(text, at + 1, true),
        [b'n' | b'N', b'\'', ..] => single_quoted(text, at + 1, false),
        [b'u' | b'U', b'&', b'\'', ..] => single_quoted(text, at + 2, false),
        [b'\\', b'\'', ..] => Some(until(text, at + 2, b"\\'")),
        [b'$', b'0'..=b'9', ..] => None,
        [b'$', ..] => {
            let tag_end = text.short_run_end(at + 1, 64, is_word);
            (text.byte(tag_end) == b'$').then(|| until(text, tag_end + 1, &text.bytes[at..=tag_end]))
        }
        _ => None,
    }
}

fn until(text: Text, start: usize, closing: &[u8]) -> Range<usize> {
    let length = text.rest(start).windows(closing.len()).position(|window| window == closing);
    start..length.map_or(text.end(), |length| start + length)
}

fn single_quoted(text: Text, open: usize, backslashes: bool) -> Option<Range<usize>> {
    let after_quotes = text.run_end(open, |byte| byte == b'\'');
    let count = after_quotes - open;
    let next = text.byte(after_quotes);
    if next == 0 || (count.is_multiple_of(2) && (next.is_ascii_whitespace() || b",;:)\"".contains(&next))) {
        return None;
    }
    if closes_a_string(text, after_quotes) {
        return None;
    }
    let width = 1 << count.trailing_zeros();
    let start = open + width;
    let mut at = start;
    while at < text.end() {
        let quotes = text.run_end(at, |byte| byte == b'\'') - at;
        if !quotes.is_multiple_of(2 * width) {
            // Pairs are quotes inside the string, and what is left over closes it.
            return Some(start..at + quotes - quotes % (2 * width));
        }
        at += match text.rest(at) {
            [b'\\', b'\'', ..] if backslashes => 1 + width,
            [b'\\', b'\\', ..] if backslashes => 2,
            _ => quotes.max(1),
        };
    }
    Some(start..text.end())
}

/// Whether what follows a quote shows that it closed a string, as in `'password=' || $1`.
fn closes_a_string(text: Text, after: usize) -> bool {
    let ends_call = text.rest(after) == b")" && !text.is_cut;
    ends_call
        || text.has(text.skip_spaces(after), "||")
        || [", ", ");", ") ", "::"].iter().any(|next| text.has(after, next))
}
