//! What the read tools run.

use super::Inspection;
use crate::error::{Error, Result};
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

impl Inspection<'_> {
    pub(super) fn check_read(&mut self, tokens: Tokens) -> Result<()> {
        match shape::explained(tokens) {
            // Without ANALYZE the statement is only planned.
            Some((_, false)) => self.check_mentions(tokens, true),
            Some((statement, true)) => self.check_query(statement).map_err(|error| {
                error.hint("ANALYZE runs the statement. Explain a write without it, or try it with dry_run.")
            }),
            None if shape::starts_with(tokens, "show") => Ok(()),
            None => self.check_query(tokens),
        }
    }

    pub(super) fn check_query(&mut self, tokens: Tokens) -> Result<()> {
        for command in shape::commands(tokens) {
            // A command that is missing altogether is a syntax error, which the server words better.
            if let Some(verb) = command.first().filter(|verb| !verb.is_any(QUERY_STARTS)) {
                return Err(Error::refused(format!(
                    "{} is not a read. Reads start with SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN; \
                     changes go to pg_execute, unless the server is read-only.",
                    verb.shown()
                )));
            }
        }
        check_clauses(tokens)?;
        self.check_mentions(tokens, false)
    }
}

/// Refuses the clauses that make a SELECT write: INTO, and FOR UPDATE and its kin.
fn check_clauses(tokens: Tokens) -> Result<()> {
    // For each open parenthesis, whether FOR is part of a function's syntax there, as in `substring(v FOR share)`.
    let mut in_substring = Vec::new();
    for (index, token) in tokens.iter().enumerate().skip(1) {
        in_substring.resize(token.depth as usize, false);
        if token.is("(") {
            in_substring.push(tokens[index - 1].is_any("substring overlay"));
        }
        if !token.is_any("into for") || shape::is_label(tokens, index) {
            continue;
        }
        if token.is("into") {
            return Err(Error::refused("SELECT INTO creates a table. Use pg_execute, or drop the INTO."));
        }
        if locks_rows(&tokens[index + 1..]) && in_substring.last() != Some(&true) {
            return Err(Error::refused("A read cannot lock rows. Drop the FOR clause, or use pg_execute_transaction."));
        }
    }
    Ok(())
}

fn locks_rows(clause: Tokens) -> bool {
    ["update", "share", "no key", "key share"].iter().any(|strength| shape::starts_with(clause, strength))
}
