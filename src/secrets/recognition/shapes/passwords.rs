//! Passwords that their place gives away: in a URL, and after SQL's `PASSWORD`.

use super::keys::prefixed_key;
use super::quotes::sql_string;
use super::text::{Text, is_base64_url};
use crate::secrets::recognition::values::{could_be_credential, is_placeholder};
use std::ops::Range;

/// Hosting services make up shorter names for their users.
const SHORTEST_KEY_AS_USER: usize = 20;

/// The password in `://user:password@host`. People often leave its special characters unescaped. Some services take a
/// key as the user instead, with a dummy password or none.
pub fn in_url(text: Text, at: usize) -> Option<Range<usize>> {
    let user = at + "://".len();
    let key_end = key_as_user(text, user);
    if let Some(end) = key_end.filter(|end| text.byte(*end) == b'@' || text.is_cut_at(*end)) {
        return Some(user..end);
    }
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
    if key_end == Some(colon) || prefixed_key(text, user).is_some() {
        return Some(user..end);
    }
    (!is_placeholder(&text.bytes[start..end])).then_some(start..end)
}

/// Where the long, random name that starts at `user` ends.
fn key_as_user(text: Text, user: usize) -> Option<usize> {
    let end = text.run_end(user, is_base64_url);
    let name = str::from_utf8(&text.bytes[user..end]).ok()?;
    ((name.len() >= SHORTEST_KEY_AS_USER || text.is_cut_at(end)) && could_be_credential(name)).then_some(end)
}

/// The path of a webhook's URL, which is all that one needs in order to post to it.
pub fn webhook_path(text: Text, at: usize) -> Option<Range<usize>> {
    const STARTS: [&str; 5] = [
        "://hooks.slack.com/services/",
        "://hooks.slack.com/workflows/",
        "://hooks.slack.com/triggers/",
        "://discord.com/api/webhooks/",
        "://discordapp.com/api/webhooks/",
    ];
    let start = at + STARTS.iter().find(|start| text.has(at, start))?.len();
    Some(start..text.run_end(start, |byte| is_base64_url(byte) || byte == b'/'))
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

fn is_in_url(byte: u8) -> bool {
    byte > b' ' && byte != b'"'
}
