//! Applies the write rules to the bodies of DO blocks, functions and procedures.

use super::{Inspection, mentions};
use crate::error::{Error, Result};
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::plpgsql::{self, BodyPiece};
use crate::sql::shape::{self, Tokens};

/// How deep bodies may nest, as when a function creates a function. Each level is lexed separately.
const MAX_NESTING: usize = 8;

/// After `language`, these words show that it names a type or another object, as in `RETURNS language AS …`.
const NOT_LANGUAGES: &str = "\
    as language immutable stable volatile called strict returns security external leakproof not cost rows \
    set reset parallel support window transform";

/// The languages that the guard can read.
#[derive(Clone, Copy)]
enum Language {
    Sql,
    PlPgSql,
    /// SQL that PL/pgSQL runs with EXECUTE.
    Executed,
}

impl Inspection<'_> {
    /// `options` follow the word DO.
    pub(super) fn check_do(&mut self, options: Tokens) -> Result<()> {
        check_language(options)?;
        plpgsql::bodies_of_do(options).try_for_each(|body| self.check_body(body, Language::PlPgSql))
    }

    /// Checks CREATE or ALTER of a function or procedure.
    pub(super) fn check_routine(&mut self, tokens: Tokens) -> Result<()> {
        let has_quoted_body = tokens.windows(2).any(|pair| pair[0].is("as") && pair[1].kind == TokenKind::String);
        // A body without quotes is SQL, and is checked with the statement around it. A SET in it is not an option.
        let options = if has_quoted_body { tokens } else { before_atomic_body(tokens) };
        for (index, token) in options.iter().enumerate() {
            if token.depth == 0 && token.is("set") {
                self.check_assignment(&options[index + 1..])?;
            }
        }
        if tokens[0].is("alter") {
            return mentions::check_references(tokens);
        }
        if !has_quoted_body {
            return Ok(());
        }
        let language = check_language(options)?;
        let was_in_routine = std::mem::replace(&mut self.in_routine, true);
        for pair in options.windows(2) {
            if pair[0].is("as") && is_outer_string(&pair[1]) {
                self.check_body(&pair[1], language)?;
            }
        }
        self.in_routine = was_in_routine;
        Ok(())
    }

    fn check_body(&mut self, string: &Token, language: Language) -> Result<()> {
        if self.nesting == MAX_NESTING {
            return Err(Error::refused(format!(
                "Bodies nest more than {MAX_NESTING} deep. Create them one at a time."
            )));
        }
        let body = text_of(string)?;
        let tokens = tokens_of(&body)?;
        self.in_sql_body = matches!(language, Language::Sql);
        self.check_mentions(&tokens, true)?;
        self.in_sql_body = false;
        self.nesting += 1;
        match language {
            Language::Sql => {
                for statement in shape::statements(&tokens) {
                    self.check_write(statement)?;
                }
            }
            Language::PlPgSql => self.check_pieces(&body, plpgsql::pieces(&tokens))?,
            Language::Executed => {
                self.check_pieces(&body, shape::statements(&tokens).into_iter().map(BodyPiece::of_sql).collect())?
            }
        }
        self.nesting -= 1;
        Ok(())
    }

    fn check_pieces(&mut self, body: &str, pieces: Vec<BodyPiece>) -> Result<()> {
        for piece in pieces {
            self.command.dynamic_sql |= piece.is_dynamic;
            if !self.in_routine {
                self.check_lifetime(piece.tokens)?;
                self.command.add_body_piece(body, &piece);
            }
            // Creating a routine commits nothing, and the server decides at each call whether it may.
            if let Some(statement) = piece.statement.filter(|it| !(self.in_routine && ends_transaction(it))) {
                self.check_write(statement)?;
            }
            if let Some(sql) = piece.constant_sql {
                self.check_body(sql, Language::Executed)?;
            }
        }
        Ok(())
    }
}

/// The SQL that a string holds.
pub(super) fn text_of(string: &Token) -> Result<String> {
    if string.text.starts_with(['e', 'E']) && string.text.contains("\\v") {
        return Err(Error::refused("Versions of PostgreSQL read \\v differently. Dollar-quote the body."));
    }
    Ok(string.value())
}

pub(super) fn tokens_of(body: &str) -> Result<Vec<Token<'_>>> {
    tokenize(body).map_err(without_position)
}

/// PL/pgSQL's own COMMIT or ROLLBACK.
fn ends_transaction(statement: Tokens) -> bool {
    shape::starts_with_any(statement, "commit rollback") && statement[1..].iter().all(|it| it.is_any("and no chain"))
}

fn is_outer_string(token: &Token) -> bool {
    token.kind == TokenKind::String && token.depth == 0
}

fn before_atomic_body<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    let begin = tokens.windows(2).position(|pair| pair[0].depth == 0 && shape::starts_with(pair, "begin atomic"));
    &tokens[..begin.unwrap_or(tokens.len())]
}

/// A position inside a body would be mistaken for one in the statement.
fn without_position(mut error: Error) -> Error {
    error.fields.shift_remove("position");
    error
}

/// Refuses any other language than those that the guard can read.
fn check_language(options: Tokens) -> Result<Language> {
    let mut languages = Vec::new();
    for pair in options.windows(2).filter(|pair| pair[0].depth == 0 && pair[0].is("language")) {
        if pair[1].kind != TokenKind::Symbol && !pair[1].is_any(NOT_LANGUAGES) {
            languages.push(pair[1].value().to_ascii_lowercase());
        }
    }
    match languages.iter().find(|language| !matches!(language.as_str(), "sql" | "plpgsql")) {
        Some(language) => Err(Error::refused(format!(
            "LANGUAGE {} cannot be checked. Use sql or plpgsql, or ask a person to run it in psql.",
            crate::rows::cut(language, 63)
        ))),
        None if languages == ["sql"] => Ok(Language::Sql),
        None => Ok(Language::PlPgSql),
    }
}
