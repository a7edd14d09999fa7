//! Splits SQL into tokens by PostgreSQL's rules (`scan.l`), with `standard_conforming_strings` on.
//!
//! Comments and white space are dropped. Operators come as single characters, since no caller needs them whole.

use super::keywords::is_keyword;
use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// Byte offset in the statement.
    pub start: usize,
    /// How many parentheses and brackets enclose the token. A parenthesis has the depth of what is outside it.
    pub depth: u32,
    /// The escape character of a `U&` name or string.
    pub escape: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    QuotedName,
    String,
    Number,
    Parameter,
    Symbol,
}

pub fn tokenize(sql: &str) -> Result<Vec<Token<'_>>> {
    tokenize_with(sql, |_| {})
}

/// `revise` sees the tokens each time that one has been added.
pub(super) fn tokenize_with<'a>(sql: &'a str, mut revise: impl FnMut(&mut Vec<Token<'a>>)) -> Result<Vec<Token<'a>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut depth = 0u32;
    let mut at = 0;
    while let Some(token) = token_after(sql, at).map_err(|(start, what)| unterminated(sql, start, what))? {
        let text = token.text;
        at = token.end();
        if matches!(text, ")" | "]") {
            depth = depth.saturating_sub(1);
        }
        tokens.push(Token { depth, ..token });
        if matches!(text, "(" | "[") {
            depth += 1;
        }
        fold_uescape(sql, &mut tokens)?;
        revise(&mut tokens);
    }
    Ok(tokens)
}

/// The next token from an offset on, without its depth. An error says where what is never closed starts, and names it.
pub(super) fn token_after(sql: &str, at: usize) -> std::result::Result<Option<Token<'_>>, (usize, &'static str)> {
    let start = skip_blanks(sql, at).ok_or_else(|| (at + sql[at..].find("/*").unwrap_or_default(), "comment"))?;
    if start == sql.len() {
        return Ok(None);
    }
    let (kind, length) = scan(&sql[start..]).map_err(|what| (start, what))?;
    Ok(Some(Token { kind, text: &sql[start..start + length], start, depth: 0, escape: b'\\' }))
}

impl Token<'_> {
    /// Whether this is the keyword or symbol `text`. A quoted name or a string never is.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// Whether this is one of the space-separated keywords or symbols.
    pub fn is_any(&self, words: &str) -> bool {
        words.split_ascii_whitespace().any(|word| self.is(word))
    }

    /// Whether this is a word, even a keyword, or a quoted name.
    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedName)
    }

    /// Whether this is a name and could not be taken for a keyword.
    pub fn is_identifier(&self) -> bool {
        self.kind == TokenKind::QuotedName
            || (self.kind == TokenKind::Word && !is_keyword(&self.text.to_ascii_lowercase()))
    }

    /// 0 for `$1`.
    pub fn parameter_index(&self) -> Option<usize> {
        let digits = self.text.strip_prefix('$').filter(|_| self.kind == TokenKind::Parameter)?;
        digits.parse::<usize>().ok()?.checked_sub(1)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// For a message: a keyword in capitals, and never a literal, which may be long or private.
    pub(super) fn shown(&self) -> String {
        match self.kind {
            TokenKind::Word | TokenKind::Symbol => crate::rows::prefix(self.text, 63).to_ascii_uppercase(),
            _ => "…".into(),
        }
    }

    pub(super) fn is_unicode(&self) -> bool {
        matches!(self.text.as_bytes(), [b'u' | b'U', b'&', ..])
    }
}

/// The 1-based character position that PostgreSQL would report for a byte offset.
pub fn position(sql: &str, offset: usize) -> usize {
    sql[..offset].chars().count() + 1
}

/// The kind and length of the token at the start of `rest`. An error names the thing that is never closed.
type Scanned = std::result::Result<(TokenKind, usize), &'static str>;

fn scan(rest: &str) -> Scanned {
    let bytes = rest.as_bytes();
    match bytes {
        [b'\'', ..] => scan_string(bytes, 0),
        [b'e' | b'E' | b'b' | b'B' | b'x' | b'X' | b'n' | b'N', b'\'', ..] => scan_string(bytes, 1),
        [b'u' | b'U', b'&', b'\'', ..] => scan_string(bytes, 2),
        [b'u' | b'U', b'&', b'"', ..] => scan_quoted_name(bytes, 2),
        [b'"', ..] => scan_quoted_name(bytes, 0),
        [b'$', b'0'..=b'9', ..] => Ok((TokenKind::Parameter, digits_end(bytes, 1))),
        [b'$', ..] => scan_dollar_quote(rest),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Ok((TokenKind::Number, number_end(bytes))),
        [first, ..] if starts_word(*first) => Ok((TokenKind::Word, run_end(bytes, 1, continues_word))),
        _ => Ok((TokenKind::Symbol, 1)),
    }
}

/// `open` is the offset of the first quote, after any prefix.
fn scan_string(bytes: &[u8], open: usize) -> Scanned {
    let backslashes = bytes[0].eq_ignore_ascii_case(&b'e');
    let mut end = quoted_end(bytes, open, backslashes).ok_or("string")?;
    while let Some(open) = continuation(bytes, end) {
        end = quoted_end(bytes, open, backslashes).ok_or("string")?;
    }
    Ok((TokenKind::String, end))
}

fn scan_quoted_name(bytes: &[u8], open: usize) -> Scanned {
    Ok((TokenKind::QuotedName, quoted_end(bytes, open, false).ok_or("quoted name")?))
}

/// A dollar sign that opens no `$tag$` is a symbol.
fn scan_dollar_quote(rest: &str) -> Scanned {
    let tag_end = run_end(rest.as_bytes(), 1, |byte| starts_word(byte) || byte.is_ascii_digit());
    if !rest[tag_end..].starts_with('$') {
        return Ok((TokenKind::Symbol, 1));
    }
    let (delimiter, body) = rest.split_at(tag_end + 1);
    let length = body.find(delimiter).ok_or("dollar-quoted string")?;
    Ok((TokenKind::String, length + 2 * delimiter.len()))
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

pub(super) fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

fn run_end(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|byte| belongs(**byte)).count()
}

fn digits_end(bytes: &[u8], from: usize) -> usize {
    run_end(bytes, from, |byte| byte.is_ascii_digit())
}

fn line_end(bytes: &[u8], from: usize) -> usize {
    run_end(bytes, from, |byte| byte != b'\n' && byte != b'\r')
}

fn number_end(bytes: &[u8]) -> usize {
    let mut end = digits_end(bytes, 0);
    if bytes.get(end) == Some(&b'.') && bytes.get(end + 1) != Some(&b'.') {
        end = digits_end(bytes, end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_end(bytes, end + 2),
        _ => end,
    }
}

/// The start of the next token, or None inside an unterminated comment.
pub(super) fn skip_blanks(sql: &str, mut at: usize) -> Option<usize> {
    let bytes = sql.as_bytes();
    loop {
        at = match bytes[at..] {
            [b'/', b'*', ..] => block_comment_end(bytes, at)?,
            [b'-', b'-', ..] => line_end(bytes, at),
            [first, ..] if is_space(first) => at + 1,
            _ => return Some(at),
        };
    }
}

/// Block comments nest in PostgreSQL.
fn block_comment_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut open_comments = 1usize;
    let mut at = start + 2;
    while open_comments > 0 {
        match bytes[at..] {
            [b'/', b'*', ..] => (at, open_comments) = (at + 2, open_comments + 1),
            [b'*', b'/', ..] => (at, open_comments) = (at + 2, open_comments - 1),
            [] => return None,
            _ => at += 1,
        }
    }
    Some(at)
}

/// The offset just past the quote that closes the one at `open`. With `backslashes`, a backslash escapes a byte.
pub(super) fn quoted_end(bytes: &[u8], open: usize, backslashes: bool) -> Option<usize> {
    let quote = bytes[open];
    let mut at = open + 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslashes => at += 2,
            byte if byte == quote && bytes.get(at + 1) == Some(&quote) => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// SQL joins two strings that have a line break between them, and reads both with the escapes of the first. For a
/// string that ends at `at`, this is the offset of the quote that continues it.
pub(super) fn continuation(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut crossed_line = false;
    loop {
        match bytes[at..] {
            [b'\'', ..] if crossed_line => return Some(at),
            [b'\n' | b'\r', ..] => (at, crossed_line) = (at + 1, true),
            [b'-', b'-', ..] => at = line_end(bytes, at),
            [first, ..] if is_space(first) => at += 1,
            _ => return None,
        }
    }
}

/// Merges a trailing `UESCAPE 'c'` into the `U&` token that it belongs to.
fn fold_uescape<'a>(sql: &'a str, tokens: &mut Vec<Token<'a>>) -> Result<()> {
    if let [.., quoted, keyword, choice] = tokens.as_mut_slice()
        && quoted.is_unicode()
        && keyword.is("uescape")
    {
        let [b'\'', escape, b'\''] = *choice.text.as_bytes() else {
            return Err(Error::refused("UESCAPE takes one plain character here, as in UESCAPE '!'."));
        };
        quoted.escape = escape;
        quoted.text = &sql[quoted.start..choice.end()];
        tokens.truncate(tokens.len() - 2);
    }
    Ok(())
}

fn unterminated(sql: &str, offset: usize, what: &str) -> Error {
    Error::new(Kind::Sql, format!("unterminated {what}"))
        .with("sqlstate", "42601")
        .with("position", position(sql, offset))
        .hint("Close it. A quote inside a string is written twice; values are simpler to pass in params.")
}
