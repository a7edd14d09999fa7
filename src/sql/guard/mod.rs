//! The first layer of safety. Only this module makes the statements that `db` will run.

mod body;
mod destruction;
pub mod functions;
mod mentions;
mod read;
mod settings;
mod traits;
mod write;

pub use destruction::Destruction;
pub use traits::{Form, Traits};

use super::lexer::tokenize;
use super::placeholders::Numbered;
use super::shape::{self, Tokens};
use crate::config::Limits;
use crate::error::{Error, Result};

/// One statement that the guard has let through.
#[derive(Clone, Debug)]
pub struct Statement {
    numbered: Numbered,
    /// Bytes of `numbered.text` up to the end of the last token, so without a final semicolon or comment.
    length: usize,
    pub traits: Traits,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// One of the statements of a transaction call.
    Transaction,
}

/// The state of one check. The rules are its methods, spread over this module's files by topic.
struct Inspection<'a> {
    limits: &'a Limits,
    traits: Traits,
    nesting: usize,
}

pub fn check(sql: &str, parameters: usize, access: Access, limits: &Limits) -> Result<Statement> {
    check_numbered(Numbered::new(sql, parameters)?, access, limits)
}

impl Statement {
    /// The text, with `$n` placeholders. Positions in it are the caller's, but for `original_position`.
    pub fn text(&self) -> &str {
        &self.numbered.text[..self.length]
    }

    pub fn original_position(&self, position: usize) -> Option<usize> {
        self.numbered.original_position(position)
    }

    /// With an ASCII comment in front, which error positions do not count.
    pub fn prefixed(self, comment: &str) -> Self {
        debug_assert!(tokenize(comment).is_ok_and(|tokens| tokens.is_empty()));
        Self { numbered: self.numbered.prefixed(comment), length: self.length + comment.len(), traits: self.traits }
    }

    /// This statement under `EXPLAIN (options)`, checked again as a read.
    pub fn explain(sql: &str, parameters: usize, options: &str, limits: &Limits) -> Result<Self> {
        let numbered = Numbered::new(sql, parameters)?;
        let tokens = tokenize(&numbered.text)?;
        if shape::starts_with(single_statement(&tokens)?, "explain") {
            return Err(Error::arguments("This tool adds EXPLAIN itself. Pass the statement without it."));
        }
        check_numbered(numbered.prefixed(&format!("EXPLAIN ({options}) ")), Access::Read, limits)
    }
}

fn check_numbered(numbered: Numbered, access: Access, limits: &Limits) -> Result<Statement> {
    let all_tokens = tokenize(&numbered.text)?;
    let tokens = single_statement(&all_tokens)?;
    let mut inspection = Inspection { limits, traits: Traits::of(tokens), nesting: 0 };
    if access == Access::Read {
        refuse_anywhere(tokens)?;
        inspection.check_read(tokens)?;
    } else {
        check_scope_of_set(tokens, access)?;
        inspection.check_write(tokens)?;
        inspection.check_mentions(tokens, true)?;
        if shape::explained(tokens).is_some_and(|(_, runs)| !runs) {
            inspection.traits.destroys.clear();
        }
    }
    // Whatever follows the statement is blank, but for a UESCAPE clause, which has no token of its own.
    let last = tokens[tokens.len() - 1];
    let next =
        all_tokens.iter().find(|token| token.start > last.start).map_or(numbered.text.len(), |token| token.start);
    let length = if last.is_unicode() { next } else { last.end() };
    // Semicolons before the statement become spaces, so that it can be wrapped and positions stay put.
    let leading: Vec<usize> = all_tokens.iter().take_while(|token| token.is(";")).map(|token| token.start).collect();
    let traits = inspection.traits;
    Ok(Statement { numbered: numbered.blanked(&leading), length, traits })
}

fn single_statement<'t, 'a>(tokens: Tokens<'t, 'a>) -> Result<Tokens<'t, 'a>> {
    match shape::statements(tokens).as_slice() {
        [] => Err(Error::arguments("sql holds no statement. Pass one.")),
        [only] => Ok(only),
        several => Err(Error::refused(format!(
            "The text holds {} statements. Send one a call, or give writes to pg_execute_transaction as a list.",
            several.len()
        ))),
    }
}

fn refuse_anywhere(tokens: Tokens) -> Result<()> {
    if shape::starts_with_any(tokens, "begin start commit end rollback abort savepoint release")
        || ["prepare transaction", "set transaction"].iter().any(|words| shape::starts_with(tokens, words))
    {
        return Err(Error::refused(
            "Transaction control is not allowed: every call is a transaction of its own. To commit several \
             statements together, or try them with dry_run, pass them to pg_execute_transaction.",
        ));
    }
    if shape::starts_with(tokens, "copy") {
        return Err(Error::refused(
            "COPY is not allowed. Use SELECT or pg_export to read rows, and INSERT to add them.",
        ));
    }
    Ok(())
}

fn check_scope_of_set(tokens: Tokens, access: Access) -> Result<()> {
    let is_local = shape::starts_with(tokens, "set local") || shape::starts_with(tokens, "set constraints");
    if shape::starts_with_any(tokens, "set reset") && !(is_local && access == Access::Transaction) {
        refuse_anywhere(tokens)?;
        return Err(Error::refused(
            "No setting outlives a call. Use SET LOCAL in pg_execute_transaction, before the statements that need it.",
        ));
    }
    Ok(())
}
