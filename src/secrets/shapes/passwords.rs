//! Passwords that their place gives away: in a URL, after `password=`, and after SQL's `PASSWORD`.

use super::keys::prefixed_key;
use super::quotes::{LONGEST_QUOTE, double_quoted_end, is_quoting, sql_string};
use super::text::{Text, is_base64_url, is_word};
use crate::secrets::names::is_credential;
use std::ops::Range;

/// The password in `://user:password@host`. People often leave its special characters unescaped.
pub fn in_url(text: Text, at: usize) -> Option<Range<usize>> {
    if !text.has(at, "://") {
        return None;
    }
    let user = at + "://".len();
    let colon = text.run_end(user, |byte| is_in_url(byte) && !b":/?#[,'".contains(&byte));
    let start = colon + 1;
    if text.byte(colon) != b':' || text.byte(start) == b'\'' || text.has(colon, "://") {
        return None;
    }
    let digits_end = text.run_end(start, |byte| byte.is_ascii_digit());
    if (1..=5).contains(&(digits_end - start)) && b"/?#,;)'".contains(&text.byte(digits_end)) {
        // This is a host and its port.
        return None;
    }
    let mut end = start;
    while is_in_url(text.byte(end)) && text.byte(end) != b'@' && !text.has(end, "://") {
        end += 1;
    }
    if text.byte(end) != b'@' && !text.is_cut_at(end) {
        return None;
    }
    end = last_at_sign(text, end);
    // Some services take the key as the user, with a dummy password.
    if prefixed_key(text, user).is_some() {
        return Some(user..end);
    }
    (!is_placeholder(&text.bytes[start..end])).then_some(start..end)
}

/// A password may hold an `@` itself. So may a path, but that comes after a host with a dot or a port.
fn last_at_sign(text: Text, first: usize) -> usize {
    let mut last = first;
    let mut has_host = false;
    for (offset, &byte) in text.rest(first).iter().enumerate() {
        match byte {
            b'@' => (last, has_host) = (first + offset, false),
            b'.' | b':' => has_host = true,
            b'/' if has_host => break,
            b'?' | b',' | b';' | b')' | b'\'' => break,
            _ if !is_in_url(byte) => break,
            _ => {}
        }
    }
    last
}

/// The string in `PASSWORD '…'`.
pub fn after_keyword(text: Text, at: usize) -> Option<Range<usize>> {
    const KEYWORD: &str = "password";
    if !text.has_in_any_case(at, KEYWORD) {
        return None;
    }
    let keyword_end = at + KEYWORD.len();
    let start = text.skip_spaces(keyword_end);
    // A quote straight after the word nearly always closes a string, as in 'Wrong password'.
    if start == keyword_end && !(text.has(at, "PASSWORD'") && text.byte(start + 1).is_ascii_alphanumeric()) {
        return None;
    }
    sql_string(text, start, false)
}

/// The value after a credential's name and the `=` at `at`, as in a connection string, a command or a query string.
pub fn assigned(text: Text, at: usize) -> Option<Range<usize>> {
    let name_end = text.run_start(at, 8, |byte| byte == b' ');
    let name_start = text.run_start(name_end, 64, is_base64_url);
    let name = str::from_utf8(&text.bytes[name_start..name_end]).ok()?;
    if !is_credential(name) {
        return None;
    }
    let start = text.run_end(at + 1, |byte| byte == b' ');
    let is_tight = name_end == at && start == at + 1;
    if let Some(content) = sql_string(text, start, is_tight) {
        return Some(content);
    }
    let is_setting = is_tight || (name_end < at && follows_host(text, name_start));
    if !is_setting || follows_sql_keyword(text, name_start, name) {
        return None;
    }
    match text.byte(start) {
        b'\'' | b'=' | b'>' | b'&' | b';' => None,
        // The shell's PWD is a directory.
        b'/' if name.ends_with("PWD") => None,
        b'"' | b'\\' if text.bytes[start..text.short_run_end(start, LONGEST_QUOTE, is_quoting)].contains(&b'"') => {
            double_quoted(text, start)
        }
        _ if is_sql_expression(text, start, name) => None,
        _ => {
            let end = bare_value_end(text, start);
            (!is_placeholder(&text.bytes[start..end])).then_some(start..end)
        }
    }
}

fn double_quoted(text: Text, open: usize) -> Option<Range<usize>> {
    let start = text.short_run_end(open, LONGEST_QUOTE, is_quoting);
    // Before one of these, the quote closes a string that ends in `password=`, or the value is empty.
    if b"\0,:;)]} \n".contains(&text.byte(start)) {
        return None;
    }
    let end = double_quoted_end(text, start, &text.bytes[open..start]);
    (!is_placeholder(&text.bytes[start..end])).then_some(start..end)
}

/// Punctuation may be part of a password, so it ends the value only before the next setting or at the very end.
fn bare_value_end(text: Text, start: usize) -> usize {
    let mut end = start;
    loop {
        match *text.rest(end) {
            [b'\\', b' ', ..] => end += 2,
            [b'\\' | b'"' | b'\'', ..] => {
                let after = text.run_end(end, |byte| is_quoting(byte) || byte == b'\'');
                let has_quote = text.bytes[end..after].iter().any(|byte| *byte != b'\\');
                if has_quote && !text.byte(after).is_ascii_alphanumeric() {
                    break;
                }
                end = after;
            }
            [b'&' | b';' | b',', ..] if starts_setting(text, end + 1) => return end,
            [byte, ..] if !byte.is_ascii_whitespace() => end += 1,
            _ => break,
        }
    }
    text.run_start(end, end - start, |byte| b",;)}".contains(&byte))
}

fn starts_setting(text: Text, at: usize) -> bool {
    // ODBC's names may hold a space, as `User Id` does.
    let name_end = text.short_run_end(at, 40, |byte| is_base64_url(byte) || byte == b' ');
    text.byte(at).is_ascii_alphabetic() && text.byte(name_end) == b'='
}

/// With spaces around its `=`, a setting looks like SQL or prose, unless it is part of a connection string.
fn follows_host(text: Text, at: usize) -> bool {
    (at.saturating_sub(120)..at)
        .any(|start| ["host=", "host =", "dbname=", "dbname ="].iter().any(|name| text.has(start, name)))
}

/// After `SET password=`, a bare word is a column or a variable. A name in capitals is the shell's, though.
fn follows_sql_keyword(text: Text, at: usize, name: &str) -> bool {
    let before = &text.bytes[..at];
    name.bytes().any(|byte| byte.is_ascii_lowercase())
        && ["SET ", "WHERE ", "AND ", "OR ", "ON "].iter().any(|keyword| before.ends_with(keyword.as_bytes()))
}

/// A call such as `crypt('x', …)`, or the same column of another table.
fn is_sql_expression(text: Text, start: usize, name: &str) -> bool {
    let word_end =
        text.short_run_end(start, 64, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    let is_call = word_end > start && ["('", "($", "(?", "()"].iter().any(|opening| text.has(word_end, opening));
    let table_end = text.short_run_end(start, 64, is_word);
    is_call || (text.byte(table_end) == b'.' && text.has(table_end + 1, name))
}

/// A stand-in for a value, or a word that says that there is none.
fn is_placeholder(value: &[u8]) -> bool {
    match value {
        _ if value.len() > 64 => false,
        [b'$', b'{' | b'(', ..] | [b'%', b's' | b'L'] | [b'%', b'(', .., b')', b's'] => true,
        [b'$', digits @ ..] if digits.len() <= 3 => digits.iter().all(u8::is_ascii_digit),
        _ if value.iter().all(|byte| b"?%*.".contains(byte)) => true,
        _ => ["null", "true", "false", "…"].iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes())),
    }
}

fn is_in_url(byte: u8) -> bool {
    byte > b' ' && byte != b'"'
}
