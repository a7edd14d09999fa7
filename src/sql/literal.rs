//! What a name or string token means once its quotes and escapes are undone.

use super::lexer::{Token, TokenKind, continuation, quoted_end};

impl Token<'_> {
    /// The name or string as the server will see it. An invalid escape, which the server rejects, gives U+FFFD.
    pub fn value(&self) -> String {
        match self.kind {
            TokenKind::Word => self.text.to_ascii_lowercase(),
            TokenKind::String if self.text.starts_with('$') => {
                let delimiter = self.text[1..].find('$').unwrap_or(0) + 2;
                self.text[delimiter..self.text.len() - delimiter].to_owned()
            }
            TokenKind::String | TokenKind::QuotedName if self.is_unicode() => {
                decode_unicode_escapes(&unquote(self.text), self.escape)
            }
            TokenKind::String | TokenKind::QuotedName => unquote(self.text),
            _ => self.text.to_owned(),
        }
    }
}

fn unquote(text: &str) -> String {
    let bytes = text.as_bytes();
    let backslashes = text.starts_with(['e', 'E']);
    let mut value = Vec::new();
    let mut next_open = text.find(['\'', '"']);
    while let Some(open) = next_open {
        let end = quoted_end(bytes, open, backslashes).unwrap_or(bytes.len());
        let mut rest = &bytes[open + 1..end - 1];
        while let [first, tail @ ..] = rest {
            rest = match *first {
                b'\\' if backslashes => backslash_escape(tail, &mut value),
                byte => {
                    value.push(byte);
                    // A quote inside the text is written twice.
                    if byte == bytes[open] { &tail[1..] } else { tail }
                }
            };
        }
        next_open = continuation(bytes, end);
    }
    String::from_utf8_lossy(&value).into_owned()
}

/// Decodes the escape at the start of `rest`, and returns what follows it.
fn backslash_escape<'a>(rest: &'a [u8], value: &mut Vec<u8>) -> &'a [u8] {
    let (code, rest) = match rest {
        [b'0'..=b'7', ..] => read_number(rest, 8, 3),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => read_number(&rest[1..], 16, 2),
        [letter @ (b'u' | b'U'), digits @ ..] => {
            return push_code_point(digits, if *letter == b'u' { 4 } else { 8 }, value);
        }
        [b'b', rest @ ..] => (0x08, rest),
        [b'f', rest @ ..] => (0x0c, rest),
        [b'n', rest @ ..] => (0x0a, rest),
        [b'r', rest @ ..] => (0x0d, rest),
        [b't', rest @ ..] => (0x09, rest),
        // This is a vertical tab in newer versions and the letter v in older ones, so the guard refuses it in a body.
        [b'v', rest @ ..] => (0x0b, rest),
        [other, rest @ ..] => (u32::from(*other), rest),
        [] => return rest,
    };
    match code as u8 {
        0 => push_character(0, value),
        byte => value.push(byte),
    }
    rest
}

fn decode_unicode_escapes(text: &str, escape: u8) -> String {
    let mut value = Vec::new();
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        rest = match tail {
            [b'+', digits @ ..] if *first == escape => push_code_point(digits, 6, &mut value),
            [second, ..] if *first == escape && *second != escape => push_code_point(tail, 4, &mut value),
            _ => {
                value.push(*first);
                // The escape character itself is written twice.
                if *first == escape { tail.get(1..).unwrap_or_default() } else { tail }
            }
        };
    }
    String::from_utf8_lossy(&value).into_owned()
}

fn push_code_point<'a>(digits: &'a [u8], count: usize, value: &mut Vec<u8>) -> &'a [u8] {
    let (code, rest) = read_number(digits, 16, count);
    push_character(code, value);
    rest
}

/// A NUL is invalid too. Names go into our own queries, where one would break the connection.
fn push_character(code: u32, value: &mut Vec<u8>) {
    let character = char::from_u32(code).filter(|_| code != 0).unwrap_or(char::REPLACEMENT_CHARACTER);
    value.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

/// The number at the start of the bytes, and what follows it.
fn read_number(bytes: &[u8], radix: u32, most_digits: usize) -> (u32, &[u8]) {
    let (mut number, mut length) = (0, 0);
    for byte in bytes.iter().take(most_digits) {
        let Some(digit) = char::from(*byte).to_digit(radix) else { break };
        number = number * radix + digit;
        length += 1;
    }
    (number, &bytes[length..])
}
