//! Tokens as HTTP carries them: after `Bearer` or `Basic`, and JSON Web Tokens.

use super::text::{Text, is_base64, is_base64_url};
use std::ops::Range;

pub fn token(text: Text, at: usize) -> Option<Range<usize>> {
    const HEADER: &str = "authorization";
    let is_in_header = text.has_in_any_case(at, HEADER);
    let mut scheme_start = at;
    if is_in_header {
        scheme_start = text.short_run_end(at + HEADER.len(), 24, |byte| b"\"'\\:=>, ".contains(&byte));
    }
    let scheme = ["bearer ", "basic ", "token "].into_iter().find(|name| text.has_in_any_case(scheme_start, name))?;
    let start = text.skip_spaces(scheme_start + scheme.len());
    let run_end = text.run_end(start, |byte| is_base64(byte) || b"-_.~|%".contains(&byte));
    let end = text.run_start(run_end, run_end - start, |byte| byte == b'.');
    let token = &text.bytes[start..end];
    // These words are ordinary English too, so what follows them must not read as a word.
    let is_token = match scheme {
        "basic " => is_user_and_password(token),
        _ if is_in_header => token.len() >= 16 || is_unlike_a_word(token),
        _ => scheme == "bearer " && token.len() >= 16 && is_unlike_a_word(token),
    };
    let is_placeholder = token.starts_with(b"%");
    ((is_token && !is_placeholder) || text.is_cut_at(run_end)).then_some(start..end)
}

/// Three parts with dots between them, or five when encrypted. The first is JSON in base 64, so it starts with `eyJ`.
pub fn web_token(text: Text, at: usize) -> Option<Range<usize>> {
    if !text.has(at, "eyJ") || (at > 0 && matches!(text.byte(at - 1), b'-' | b'_') && !follows_name(text, at)) {
        return None;
    }
    let mut end = text.run_end(at, is_base64_url);
    if end - at < 16 && !text.is_cut_at(end) {
        return None;
    }
    let mut parts = 1;
    while parts < 5 && text.byte(end) == b'.' {
        let part_end = text.run_end(end + 1, is_base64_url);
        if parts >= 3 && part_end == end + 1 {
            break;
        }
        (end, parts) = (part_end, parts + 1);
    }
    (parts >= 3 || text.is_cut_at(end)).then_some(at..end)
}

/// Whether only a short name such as `session_` comes before, so that one long run is not read again and again.
fn follows_name(text: Text, at: usize) -> bool {
    at - text.run_start(at, 24, is_base64_url) < 24
}

fn is_unlike_a_word(token: &[u8]) -> bool {
    token.iter().skip(1).any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

/// Whether this is base 64 for a text with a colon in it, and no control character.
fn is_user_and_password(token: &[u8]) -> bool {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut bits, mut bit_count) = (0usize, 0);
    let mut has_colon = false;
    for byte in token.iter().take_while(|byte| **byte != b'=') {
        let Some(digit) = DIGITS.iter().position(|digit| digit == byte) else {
            return false;
        };
        (bits, bit_count) = (bits << 6 | digit, bit_count + 6);
        if bit_count >= 8 {
            bit_count -= 8;
            let decoded = (bits >> bit_count) as u8;
            // Only the password, after the colon, is likely to hold more than ASCII.
            if decoded.is_ascii_control() || (!decoded.is_ascii() && !has_colon) {
                return false;
            }
            has_colon |= decoded == b':';
        }
    }
    has_colon && token.len() >= 8
}
