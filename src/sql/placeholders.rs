//! Turns `?` placeholders into PostgreSQL's `$n`, and error positions back into the caller's.

use super::lexer::{Kind, continues_word, tokenize};
use crate::error::{Error, Result};

/// The wire protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = 65_535;

#[derive(Clone, Debug, Default)]
pub struct Numbered {
    pub text: String,
    /// After each edit: the characters of `text` so far, and of the caller's text.
    marks: Vec<(usize, usize)>,
    /// Characters of our own at the start of `text`; `marks` do not count them.
    prefix_length: usize,
}

impl Numbered {
    /// `?` is a placeholder only when there are parameters and no `$n`, so that jsonb's operators work.
    pub fn new(sql: &str, parameters: usize) -> Result<Self> {
        if parameters > MAX_PARAMETERS {
            return Err(Error::arguments(format!(
                "A statement takes at most {MAX_PARAMETERS} params; pass a list as one array, with = ANY(?)."
            )));
        }
        let tokens = if parameters > 0 { tokenize(sql)? } else { Vec::new() };
        let numbers = tokens.iter().filter(|token| token.kind == Kind::Parameter);
        let highest = numbers.map(|token| token.text[1..].parse().unwrap_or(usize::MAX)).max();
        if let Some(highest) = highest.filter(|highest| *highest != parameters) {
            return Err(count_mismatch(highest, parameters));
        }
        if parameters == 0 || highest.is_some() {
            return Ok(Self { text: sql.to_owned(), ..Self::default() });
        }

        let mut numbered = Self::default();
        let (mut copied, mut count) = (0, 0);
        let mut marks = tokens.iter().filter(|token| token.is("?")).map(|token| token.start).peekable();
        while let Some(start) = marks.next() {
            let (end, replacement) = if marks.next_if_eq(&(start + 1)).is_some() {
                (start + 2, "?".to_owned())
            } else {
                count += 1;
                let pad = |neighbour: Option<u8>| if neighbour.is_some_and(continues_word) { " " } else { "" };
                let (before, behind) = (sql[..start].bytes().next_back(), sql[start + 1..].bytes().next());
                (start + 1, format!("{}${count}{}", pad(before), pad(behind)))
            };
            numbered.push(&sql[copied..start], end - start, &replacement);
            copied = end;
        }
        numbered.text.push_str(&sql[copied..]);
        if count != parameters {
            return Err(count_mismatch(count, parameters));
        }
        Ok(numbered)
    }

    /// The caller's position for a 1-based character position in `text`.
    pub fn original_position(&self, position: usize) -> Option<usize> {
        let position = position.checked_sub(self.prefix_length).filter(|position| *position > 0)?;
        let (ours, theirs) = self.marks.iter().rev().find(|(ours, _)| *ours < position).unwrap_or(&(0, 0));
        Some(position - ours + theirs)
    }

    pub fn prefixed(mut self, ascii: &str) -> Self {
        self.text.insert_str(0, ascii);
        self.prefix_length += ascii.len();
        self
    }

    /// Puts a space in place of the one-byte character at each offset.
    pub fn blanked(mut self, offsets: &[usize]) -> Self {
        offsets.iter().for_each(|&offset| self.text.replace_range(offset..=offset, " "));
        self
    }

    fn push(&mut self, unchanged: &str, replaced_length: usize, replacement: &str) {
        let (ours, theirs) = self.marks.last().unwrap_or(&(0, 0));
        let unchanged_length = unchanged.chars().count();
        self.marks.push((ours + unchanged_length + replacement.len(), theirs + unchanged_length + replaced_length));
        self.text.extend([unchanged, replacement]);
    }
}

pub fn count_mismatch(placeholders: usize, parameters: usize) -> Error {
    Error::arguments(format!("The statement has {placeholders} placeholder(s), but params has {parameters} value(s)."))
        .hint("Give one value for each ? or $n. Among ? placeholders, write jsonb's ? operator as ??.")
}
