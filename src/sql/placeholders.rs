//! Turns `?` placeholders into PostgreSQL's `$n`, and error positions back into the caller's.

use super::lexer::{Token, TokenKind, continues_word, tokenize};
use super::shape::Tokens;
use crate::error::{Error, Result};
use std::borrow::Cow;
use std::ops::Range;

/// The wire protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = 65_535;

/// The text to send, and how it differs from the caller's.
#[derive(Clone, Debug, Default)]
pub(super) struct Numbered {
    pub text: String,
    edits: Vec<Edit>,
    /// The length of our own ASCII text at the start of `text`. The edits do not count it.
    prefix_length: usize,
}

/// Both sides are ASCII, so an edit moves what follows by as many characters as bytes.
#[derive(Clone, Debug)]
struct Edit {
    /// The bytes of `?` or `??` in the caller's text.
    original: Range<usize>,
    /// The bytes that took their place in ours.
    replacement: Range<usize>,
}

impl Numbered {
    /// `?` is a placeholder only when there are parameters and no `$n`, so that jsonb's operators work.
    pub fn new(sql: &str, tokens: Tokens, parameters: usize) -> Result<Self> {
        if parameters > MAX_PARAMETERS {
            return Err(Error::arguments(format!(
                "A statement takes at most {MAX_PARAMETERS} params; pass a list as one array, with = ANY(?)."
            )));
        }
        // Without parameters, a `$n` may be the argument of a function that is being created.
        let (numbered, placeholders) = match highest_number(tokens) {
            _ if parameters == 0 => (Self::unchanged(sql), 0),
            Some(highest) => (Self::unchanged(sql), highest),
            None => Self::replace_question_marks(sql, tokens),
        };
        if placeholders != parameters {
            return Err(count_mismatch(placeholders, parameters));
        }
        Ok(numbered)
    }

    /// Turns the tokens of the caller's text into those of ours, without lexing it again.
    pub fn relocate(&self, tokens: Vec<Token>) -> Vec<Token<'_>> {
        // Collecting from the vector itself reuses its memory.
        tokens.into_iter().filter_map(|token| self.relocate_token(token)).collect()
    }

    /// The caller's position for a 1-based character position in `text`.
    pub fn original_position(&self, position: usize) -> Option<usize> {
        let characters_before = position.checked_sub(self.prefix_length + 1)?;
        let own_text = &self.text[self.prefix_length..];
        let offset = own_text.char_indices().nth(characters_before).map_or(own_text.len(), |(offset, _)| offset);
        match self.edits.iter().rfind(|edit| edit.replacement.end <= offset) {
            Some(edit) => Some(characters_before + 1 + edit.original.end - edit.replacement.end),
            None => Some(characters_before + 1),
        }
    }

    /// The byte of `text` for a 1-based character position in the caller's text.
    pub fn offset_of(&self, original_position: usize) -> usize {
        let own_text = &self.text[self.prefix_length..];
        let mut edits = self.edits.iter().peekable();
        let (mut added, mut removed) = (0, 0);
        for (count, (offset, _)) in own_text.char_indices().enumerate() {
            if let Some(edit) = edits.next_if(|edit| edit.replacement.end <= offset) {
                (added, removed) = (edit.replacement.end, edit.original.end);
            }
            if count + 1 + removed >= original_position + added {
                return self.prefix_length + offset;
            }
        }
        self.text.len()
    }

    pub fn add_prefix(&mut self, ascii: &str) {
        self.text.insert_str(0, ascii);
        self.prefix_length += ascii.len();
    }

    /// Puts a space in place of a one-byte character.
    pub fn blank(&mut self, offset: usize) {
        self.text.replace_range(offset..=offset, " ");
    }

    fn unchanged(sql: &str) -> Self {
        Self { text: sql.to_owned(), ..Self::default() }
    }

    /// Also returns the number of placeholders.
    fn replace_question_marks(sql: &str, tokens: Tokens) -> (Self, usize) {
        let mut numbered = Self::default();
        let (mut copied, mut count) = (0, 0);
        for token in tokens {
            if !token.is("?") || token.start < copied {
                continue;
            }
            numbered.text.push_str(&sql[copied..token.start]);
            let start = numbered.text.len();
            if sql[token.end()..].starts_with('?') {
                numbered.text.push('?');
                copied = token.end() + 1;
            } else {
                count += 1;
                let before = padding(sql[..token.start].bytes().next_back());
                let behind = padding(sql[token.end()..].bytes().next());
                numbered.text.push_str(&format!("{before}${count}{behind}"));
                copied = token.end();
            }
            numbered.edits.push(Edit { original: token.start..copied, replacement: start..numbered.text.len() });
        }
        numbered.text.push_str(&sql[copied..]);
        (numbered, count)
    }

    /// None for the second half of `??`.
    fn relocate_token(&self, token: Token) -> Option<Token<'_>> {
        let own_text = &self.text[self.prefix_length..];
        let edits_so_far = &self.edits[..self.edits.partition_point(|edit| edit.original.start <= token.start)];
        let (kind, start, length) = match edits_so_far.last() {
            None => (token.kind, token.start, token.text.len()),
            Some(edit) if token.start >= edit.original.end => {
                (token.kind, edit.replacement.end + (token.start - edit.original.end), token.text.len())
            }
            Some(edit) if token.start > edit.original.start => return None,
            Some(edit) => {
                let padded = &own_text[edit.replacement.clone()];
                let kind = if padded == "?" { TokenKind::Symbol } else { TokenKind::Parameter };
                (kind, edit.replacement.end - padded.trim_start().len(), padded.trim().len())
            }
        };
        let text = &own_text[start..start + length];
        Some(Token { kind, text, start: self.prefix_length + start, depth: token.depth, escape: token.escape })
    }
}

/// Puts each literal, in parentheses, in place of its `$n`. `sql` is a statement that the guard has read, or is made
/// from parts of one.
pub fn fill<'a>(sql: &'a str, literals: &[String]) -> Cow<'a, str> {
    if literals.is_empty() {
        return sql.into();
    }
    let (mut whole, mut copied) = (String::new(), 0);
    for token in tokenize(sql).expect("the guard has lexed this text") {
        if let Some(literal) = token.parameter_index().and_then(|index| literals.get(index)) {
            whole.extend([&sql[copied..token.start], "(", literal, ")"]);
            copied = token.end();
        }
    }
    (whole + &sql[copied..]).into()
}

pub fn count_mismatch(placeholders: usize, parameters: usize) -> Error {
    Error::arguments(format!("The statement has {placeholders} placeholder(s), but params has {parameters} value(s)."))
        .hint("Give one value for each ? or $n. Among ? placeholders, write jsonb's ? operator as ??.")
}

/// The highest `$n`.
fn highest_number(tokens: Tokens) -> Option<usize> {
    let parameters = tokens.iter().filter(|token| token.kind == TokenKind::Parameter);
    parameters.map(|token| token.text[1..].parse().unwrap_or(usize::MAX)).max()
}

/// A space keeps `$n` from joining a word beside it, as it would in `LIMIT?`.
fn padding(neighbour: Option<u8>) -> &'static str {
    if neighbour.is_some_and(continues_word) { " " } else { "" }
}
