//! Cuts a script into statements where psql would. It holds no tokens, so a huge script costs only its text.

use super::psql::{self, PsqlCommand};
use crate::error::Error;
use crate::sql::lexer::{self, Token, TokenKind};
use crate::sql::shape;

/// Enough to tell `CREATE OR REPLACE FUNCTION`.
const OPENING_TOKENS: usize = 4;

pub struct ScriptPiece<'a> {
    pub line: usize,
    /// A statement from its first token to its last, or why what stands here cannot run.
    pub text: Result<&'a str, Error>,
    /// For a COPY that reads from the script: the line that its rows follow.
    pub data_after_line: Option<usize>,
}

pub struct ScriptPieces<'a> {
    script: &'a str,
    /// Where a variable of psql may be used.
    whole_script: &'a str,
    at: usize,
    /// Up to here, no statement is open.
    pub whole_bytes: usize,
    /// An offset, and the line that it is on.
    counted: (usize, usize),
    /// The statement that is being read. A backslash command may stand in the middle of one.
    open: OpenStatement<'a>,
}

#[derive(Default)]
struct OpenStatement<'a> {
    line: usize,
    opening: Vec<Token<'a>>,
    last: Option<Token<'a>>,
    depth: u32,
    in_atomic: bool,
    reads_stdin: bool,
}

impl<'a> ScriptPieces<'a> {
    pub fn of(script: &'a str, whole_script: &'a str) -> Self {
        Self { script, whole_script, at: 0, whole_bytes: 0, counted: (0, 1), open: OpenStatement::default() }
    }

    /// Offsets must come in order.
    fn line_at(&mut self, offset: usize) -> usize {
        self.counted = (offset, self.counted.1 + line_breaks(&self.script[self.counted.0..offset]));
        self.counted.1
    }

    fn rest_of_line(&mut self) -> &'a str {
        let rest = &self.script[self.at..];
        let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn backslash_command(&mut self, start: usize) -> Option<ScriptPiece<'a>> {
        let (line, command) = (self.line_at(start), self.rest_of_line());
        let is_open = self.open.last.is_some();
        let text = match psql::read(command, self.whole_script) {
            Ok(PsqlCommand::Send) => return self.close(Some(start)),
            Ok(_) if is_open => {
                Err(Error::refused("A command of psql stands inside a statement. Is a semicolon missing?"))
            }
            Ok(PsqlCommand::PassedOver) => return None,
            Ok(PsqlCommand::Quit) => {
                self.at = self.script.len();
                return None;
            }
            Ok(PsqlCommand::CopyFromScript) => Ok(command),
            Err(error) => Err(error),
        };
        // Those that start with g stand in for a semicolon.
        if command.starts_with('g') || !is_open {
            (self.open, self.whole_bytes) = (OpenStatement::default(), self.at);
        }
        Some(ScriptPiece { line, data_after_line: text.is_ok().then_some(line), text })
    }

    /// `terminator` is the offset of what ends it.
    fn close(&mut self, terminator: Option<usize>) -> Option<ScriptPiece<'a>> {
        let open = std::mem::take(&mut self.open);
        if terminator.is_some() {
            self.whole_bytes = self.at;
        }
        let text = Ok(&self.script[open.opening.first()?.start..open.last?.end()]);
        let data_after_line = terminator.filter(|_| open.reads_stdin).map(|end| self.line_at(end));
        Some(ScriptPiece { line: open.line, text, data_after_line })
    }
}

impl<'a> Iterator for ScriptPieces<'a> {
    type Item = ScriptPiece<'a>;

    fn next(&mut self) -> Option<ScriptPiece<'a>> {
        loop {
            // Joined files have a byte order mark each.
            while self.open.last.is_none()
                && let Some(start) = lexer::skip_blanks(self.script, self.at)
                && self.script[start..].starts_with('\u{feff}')
            {
                self.at = start + '\u{feff}'.len_utf8();
            }
            let token = match lexer::token_after(self.script, self.at) {
                Ok(Some(token)) => token,
                Ok(None) => return self.close(None),
                Err((start, what)) => {
                    (self.at, self.open) = (self.script.len(), OpenStatement::default());
                    let error = Error::refused(format!("The {what} that starts here is never closed."));
                    return Some(ScriptPiece { line: self.line_at(start), text: Err(error), data_after_line: None });
                }
            };
            self.at = token.end();
            let piece = match token.text {
                "\\" => self.backslash_command(token.start),
                ";" if self.open.depth == 0 && !self.open.in_atomic => self.close(Some(token.start)),
                _ => {
                    if self.open.last.is_none() {
                        self.open.line = self.line_at(token.start);
                    }
                    self.open.add(token);
                    None
                }
            };
            if piece.is_some() {
                return piece;
            }
        }
    }
}

impl<'a> OpenStatement<'a> {
    fn add(&mut self, token: Token<'a>) {
        if self.opening.len() < OPENING_TOKENS {
            self.opening.push(token);
        }
        match (token.text, self.last) {
            ("(" | "[", _) => self.depth += 1,
            (")" | "]", _) => self.depth = self.depth.saturating_sub(1),
            (_, Some(last)) if self.depth == 0 && token.kind == TokenKind::Word => {
                self.in_atomic = shape::is_in_atomic_after(self.in_atomic, &self.opening, &last, &token);
                self.reads_stdin |= self.opening[0].is("copy") && last.is("from") && token.is("stdin");
            }
            _ => {}
        }
        self.last = Some(token);
    }
}

/// LF, CRLF and a lone CR are one each.
pub fn line_breaks(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends_line = |at: &usize| bytes[*at] == b'\n' || (bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
    (0..bytes.len()).filter(ends_line).count()
}
