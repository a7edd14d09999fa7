//! `crosstab` runs the queries that it is given as text. Where they are constants, they are checked as any read is.

use super::{Access, Inspection, body};
use crate::error::{Error, Result};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

pub fn is_crosstab(name: &str) -> bool {
    matches!(name, "crosstab" | "crosstab2" | "crosstab3" | "crosstab4")
}

impl Inspection<'_> {
    /// `list` follows the function's name. No mask could follow a value through it into a table or a view, so it runs
    /// only in a read.
    pub(super) fn check_crosstab(&mut self, list: Tokens) -> Result<()> {
        if self.access != Access::Read || self.nesting > 0 || !shape::starts_with(list, "(") {
            return Err(refusal());
        }
        self.nesting += 1;
        for argument in expression::arguments(list) {
            match argument {
                [count] if count.kind == TokenKind::Number => {}
                [string] if string.kind == TokenKind::String => {
                    let query = body::text_of(string)?;
                    let tokens = body::tokens_of(&query)?;
                    self.check_query(super::single_statement(&tokens)?)?;
                    self.inner_queries.push(query);
                }
                _ => return Err(refusal()),
            }
        }
        self.nesting -= 1;
        Ok(())
    }
}

fn refusal() -> Error {
    Error::refused(
        "crosstab runs SQL named in a string, so it runs only in a read, with each query as one plain string. \
         Elsewhere, pivot with aggregates and FILTER.",
    )
}
