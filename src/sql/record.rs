//! Reads a record as PostgreSQL prints it: `(1,"a b",,t)`. Each field is the text that its type prints.

use std::borrow::Cow;

/// None stands for NULL. A record of no fields reads as one NULL, since both print as `()`.
pub type PrintedRecord<'a> = Vec<Option<Cow<'a, str>>>;

/// Takes the record that `text` starts with. None if there is no whole one.
pub fn take_record<'a>(text: &mut &'a str) -> Option<PrintedRecord<'a>> {
    let (mut rest, mut fields) = (text.strip_prefix('(')?, Vec::new());
    loop {
        if let Some(quoted) = rest.strip_prefix('"') {
            rest = quoted;
            fields.push(Some(take_quoted(&mut rest)?));
        } else {
            let (value, after) = rest.split_at(rest.bytes().position(|byte| matches!(byte, b',' | b')'))?);
            fields.push((!value.is_empty()).then_some(value.into()));
            rest = after;
        }
        if let Some(after) = rest.strip_prefix(')') {
            *text = after;
            return Some(fields);
        }
        rest = rest.strip_prefix(',')?;
    }
}

/// Takes a value and its closing quote. Within it, quotes and backslashes are doubled.
fn take_quoted<'a>(text: &mut &'a str) -> Option<Cow<'a, str>> {
    let mut value = Cow::Borrowed("");
    loop {
        let at = text.bytes().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if text.as_bytes().get(at + 1) != Some(&text.as_bytes()[at]) {
            value += &text[..at];
            *text = text[at..].strip_prefix('"')?;
            return Some(value);
        }
        value += &text[..=at];
        *text = &text[at + 2..];
    }
}
