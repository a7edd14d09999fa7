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

    fn check_query(&mut self, tokens: Tokens) -> Result<()> {
        let is_query = |command: &Tokens| shape::starts_with_any(command, QUERY_STARTS);
        // A command that is missing altogether is a syntax error, which the server words better.
        if let Some([verb, ..]) = shape::commands(tokens).into_iter().find(|command| !is_query(command)) {
            return Err(Error::refused(format!(
                "{} is not a read. Reads start with SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN; \
                 changes go to pg_execute, unless the server is read-only.",
                verb.shown()
            )));
        }
        // The function, if any, that each open parenthesis belongs to: `substring(v FOR share)` locks nothing.
        let mut in_substring = Vec::new();
        for (index, token) in tokens.iter().enumerate().filter(|(index, _)| *index > 0) {
            in_substring.resize(token.depth as usize, false);
            if token.is("(") {
                in_substring.push(tokens[index - 1].is_any("substring overlay"));
            } else if !token.is_any("into for") || shape::is_label(tokens, index) {
                continue;
            } else if token.is("into") {
                return Err(Error::refused("SELECT INTO creates a table. Use pg_execute, or drop the INTO."));
            } else if locks_rows(&tokens[index + 1..]) && in_substring.last() != Some(&true) {
                return Err(Error::refused(
                    "A read cannot lock rows. Drop the FOR clause, or use pg_execute_transaction.",
                ));
            }
        }
        self.check_mentions(tokens, false)
    }
}

fn locks_rows(clause: Tokens) -> bool {
    ["update", "share", "no key", "key share"].iter().any(|strength| shape::starts_with(clause, strength))
}
