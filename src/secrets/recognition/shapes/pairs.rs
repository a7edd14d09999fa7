//! A value beside a credential's name, in JSON, hstore, YAML, XML, a connection string, a command, a query string, or a
//! hash of Python, Ruby or PHP. This file reads the name, and `pair_values` finds where the value lies.

use super::quotes::{LONGEST_QUOTE, is_quoting};
use super::text::{Text, is_base64_url};
use super::{Secret, pair_values};
use crate::secrets::recognition::columns::Sensitivity::{self, Plain};
use crate::secrets::recognition::names;
use crate::secrets::recognition::values::{LONGEST_JUDGED, is_secret_beside};
use std::ops::Range;

const LONGEST_NAME: usize = 128;

/// A name and the separator after it.
pub struct Pair<'a> {
    pub name: &'a [u8],
    pub name_start: usize,
    /// The quote that closes the name. It is empty if the name has none.
    pub quote: Range<usize>,
    /// The offset of the `:`, `=` or `>`.
    pub separator: usize,
}

/// `at` is a `:`, `=` or `>` that may stand between a name and its value.
pub fn secret_value(text: Text, at: usize) -> Option<Secret> {
    let pair = pair_at(text, at)?;
    let mut sensitivity = names::of_text(pair.name);
    if sensitivity == Plain && text.bytes[..=at].ends_with(b"\">") {
        // As in `<entry key="password">`.
        let attributes = (pair.name_start..at).filter(|at| text.byte(*at) == b'=');
        sensitivity = strongest_label(text.before(at), attributes)?;
    } else if sensitivity == Plain && names::is_value(pair.name) {
        sensitivity = label_before(text, &pair).or_else(|| label_after(text, &pair))?;
    }
    if sensitivity == Plain {
        return None;
    }
    let (secret, most) = pair_values::value(text, &pair, sensitivity)?;
    let sensitivity = sensitivity.min(most);
    let value = &text.bytes[secret.range.clone()];
    // The start of a value does not show whether the whole of it is random.
    let is_secret = text.is_cut_at(secret.range.end)
        || value.len() > LONGEST_JUDGED
        || is_secret_beside(sensitivity, &String::from_utf8_lossy(value));
    is_secret.then_some(secret)
}

fn pair_at(text: Text<'_>, separator: usize) -> Option<Pair<'_>> {
    let end = match text.bytes[..=separator] {
        [.., b'>'] => return tag_closed_at(text, separator),
        // PHP's `serialize` writes `"password";s:7:"hunter2"`.
        [.., b'"', b';', b's', b':'] => separator - 2,
        _ => text.run_start(separator, 8, |byte| byte == b' '),
    };
    // As in `config["password"] = …`.
    let end = end - usize::from(matches!(text.bytes[..end], [.., b'"' | b'\'', b']']));
    let quoted = |is_quote: fn(u8) -> bool| {
        let name_end = text.run_start(end, LONGEST_QUOTE, is_quote);
        (text.run_start(name_end, LONGEST_NAME, |byte| !is_quote(byte)), name_end)
    };
    let (name_start, name_end) = match *text.bytes[..end].last()? {
        b'"' => quoted(is_quoting),
        b'\'' => quoted(|byte| byte == b'\''),
        // A colon with no space after it is part of a time, a cast or a path.
        _ if text.byte(separator) == b':' && text.byte(separator + 1) != b' ' => return None,
        _ => (text.run_start(end, LONGEST_NAME / 2, is_in_bare_name), end),
    };
    let is_opened = text.bytes[..name_start].ends_with(&text.bytes[name_end..end]);
    // The letter of an escaped line break is no part of the name.
    let name_start = name_start + usize::from(name_start < name_end && text.bytes[..=name_start].ends_with(b"\\n"));
    is_opened.then(|| Pair { name: &text.bytes[name_start..name_end], name_start, quote: name_end..end, separator })
}

fn is_in_bare_name(byte: u8) -> bool {
    is_base64_url(byte) || !byte.is_ascii() || matches!(byte, b'.' | b'[' | b']')
}

/// The opening XML tag that ends at `separator`.
fn tag_closed_at(text: Text<'_>, separator: usize) -> Option<Pair<'_>> {
    let name_start = text.run_start(separator, LONGEST_JUDGED, |byte| !matches!(byte, b'<' | b'>'));
    let name = &text.bytes[name_start..text.short_run_end(name_start, 64, |byte| is_base64_url(byte) || byte == b':')];
    let is_tag = text.bytes[..name_start].ends_with(b"<") && !name.is_empty() && text.byte(separator - 1) != b'/';
    is_tag.then_some(Pair { name, name_start, quote: 0..0, separator })
}

/// What a label earlier in the same record says about this value, as in `{"name": "X-Api-Key", "value": …}`.
/// None if there is no label.
fn label_before(text: Text, value: &Pair) -> Option<Sensitivity> {
    let start = text.run_start(value.separator, LONGEST_JUDGED, |byte| !matches!(byte, b'{' | b'}'));
    let ends_record = |at: usize| text.has(at, "/>") || (text.has(at, "- ") && text.byte(at + 2).is_ascii_alphabetic());
    let offsets = (start..value.separator).rev().take_while(|at| !ends_record(*at));
    strongest_label(text.before(value.separator), offsets)
}

/// The same for a label that follows in a JSON object. `jsonb` puts longer keys such as `variable` after `value`.
fn label_after(text: Text, value: &Pair) -> Option<Sensitivity> {
    let limit = if value.quote.is_empty() { 0 } else { LONGEST_JUDGED };
    let end = text.short_run_end(value.separator, limit, |byte| !matches!(byte, b'{' | b'}'));
    strongest_label(text.before(end), value.separator + 1..end)
}

/// Reads the pairs at these offsets until it meets another value, which belongs to another record.
fn strongest_label(text: Text, offsets: impl Iterator<Item = usize>) -> Option<Sensitivity> {
    let pairs = offsets.filter(|at| matches!(text.byte(*at), b':' | b'=' | b'>')).filter_map(|at| pair_at(text, at));
    let labels = pairs.take_while(|pair| !names::is_value(pair.name)).filter(|pair| names::is_label(pair.name));
    let values = labels.filter_map(|label| pair_values::value(text, &label, Plain));
    values.map(|(value, _)| names::of_text(&text.bytes[value.range])).max()
}
