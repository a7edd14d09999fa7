//! Applies the write rules to the bodies of DO blocks, functions and procedures.

use super::{Inspection, mentions, settings};
use crate::error::{Error, Result};
use crate::sql::lexer::{Kind, Token, tokenize};
use crate::sql::plpgsql;
use crate::sql::shape::{self, Tokens};

/// A body that creates a function that creates a function…
const MAX_NESTING: usize = 8;

/// What can follow a type or other object that is merely named `language`.
const NOT_LANGUAGES: &str = "\
    as language immutable stable volatile called strict returns security external leakproof not cost rows \
    set reset parallel support window transform";

impl Inspection<'_> {
    pub(super) fn check_do(&mut self, options: Tokens) -> Result<()> {
        check_language(options)?;
        self.check_bodies(options, |previous| previous.is_none_or(|token| !token.is("language")), false)
    }

    pub(super) fn check_routine(&mut self, tokens: Tokens) -> Result<()> {
        let outer = |index: &usize| tokens[*index].depth == 0;
        let atomic =
            (0..tokens.len()).filter(outer).find(|&index| shape::starts_with(&tokens[index..], "begin atomic"));
        let quoted_body = tokens.windows(2).any(|pair| pair[0].is("as") && pair[1].kind == Kind::String);
        // Without a quoted body, the server insists on LANGUAGE SQL.
        let options = &tokens[..atomic.filter(|_| !quoted_body).unwrap_or(tokens.len())];
        for index in (0..options.len()).filter(outer).filter(|&index| options[index].is("set")) {
            settings::check_assignment(&options[index + 1..], self.limits)?;
        }
        if tokens[0].is("alter") {
            return mentions::check_references(tokens);
        }
        if quoted_body {
            let is_sql = check_language(options)?;
            let was_in_routine = std::mem::replace(&mut self.in_routine, true);
            self.check_bodies(options, |previous| previous.is_some_and(|token| token.is("as")), is_sql)?;
            self.in_routine = was_in_routine;
        }
        Ok(())
    }

    fn check_bodies(&mut self, options: Tokens, is_body: fn(Option<&Token>) -> bool, is_sql: bool) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Error::refused(format!(
                "Bodies nest more than {MAX_NESTING} deep. Create them one at a time."
            )));
        }
        for (index, token) in options.iter().enumerate() {
            if token.kind != Kind::String || token.depth > 0 || !is_body(options[..index].last()) {
                continue;
            }
            if token.text.starts_with(['e', 'E']) && token.text.contains("\\v") {
                return Err(Error::refused("Versions of PostgreSQL read \\v differently. Dollar-quote the body."));
            }
            let body = token.value();
            // A position inside the body would be mistaken for one in the statement.
            let tokens = tokenize(&body).map_err(|mut error| {
                error.fields.shift_remove("position");
                error
            })?;
            self.check_mentions(&tokens, true)?;
            if is_sql {
                shape::statements(&tokens).into_iter().try_for_each(|statement| self.check_write(statement))?;
            } else {
                self.check_plpgsql(&body, &tokens)?;
            }
        }
        self.nesting -= 1;
        Ok(())
    }

    fn check_plpgsql(&mut self, body: &str, tokens: Tokens) -> Result<()> {
        for piece in plpgsql::pieces(tokens) {
            self.command.dynamic_sql |= piece.is_dynamic;
            if !self.in_routine {
                self.command.add_body_piece(body, &piece);
            }
            if let Some(statement) = piece.statement {
                self.check_write(statement)?;
            }
        }
        Ok(())
    }
}

/// The guard can read only SQL and PL/pgSQL. Returns whether the language is SQL.
fn check_language(options: Tokens) -> Result<bool> {
    let mut languages = Vec::new();
    for pair in options.windows(2).filter(|pair| pair[0].depth == 0 && pair[0].is("language")) {
        if pair[1].kind != Kind::Symbol && !pair[1].is_any(NOT_LANGUAGES) {
            languages.push(pair[1].value().to_ascii_lowercase());
        }
    }
    match languages.iter().find(|language| !matches!(language.as_str(), "sql" | "plpgsql")) {
        Some(language) => Err(Error::refused(format!(
            "LANGUAGE {} cannot be checked. Use sql or plpgsql, or ask a person to run it in psql.",
            crate::rows::cut(language, 63)
        ))),
        None => Ok(languages == ["sql"]),
    }
}
