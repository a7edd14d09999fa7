//! Applies the write rules to the bodies of DO blocks, functions and procedures.

use super::{Inspection, mentions, settings};
use crate::error::{Error, Result};
use crate::sql::lexer::{Kind, Token, tokenize};
use crate::sql::shape::{self, Tokens};

/// A body that creates a function that creates a function…
const MAX_NESTING: usize = 8;

/// What can follow a type or other object that is merely named `language`.
const NOT_LANGUAGES: &str = "\
    as language immutable stable volatile called strict returns security external leakproof not cost rows \
    set reset parallel support window transform";

/// PL/pgSQL's own statements, which hold expressions but no further command.
const PLPGSQL_STATEMENTS: &str = "end return raise perform null exit continue get open fetch move close assert execute";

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
        // Creating a routine runs none of it.
        let (destroys, sets_sequence) = (std::mem::take(&mut self.traits.destroys), self.traits.sets_sequence);
        if quoted_body {
            let is_sql = check_language(options)?;
            self.check_bodies(options, |previous| previous.is_some_and(|token| token.is("as")), is_sql)?;
        }
        (self.traits.destroys, self.traits.sets_sequence) = (destroys, sets_sequence);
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
                self.check_plpgsql(&tokens)?;
            }
        }
        self.nesting -= 1;
        Ok(())
    }

    fn check_plpgsql(&mut self, tokens: Tokens) -> Result<()> {
        let mut declaring = false;
        for mut rest in shape::statements(tokens) {
            while let Some((header, following)) = control_header(rest, &mut declaring) {
                self.check_embedded(header)?;
                rest = following;
            }
            if declaring || is_assignment(rest) || shape::starts_with_any(rest, PLPGSQL_STATEMENTS) {
                self.traits.dynamic_sql |= !declaring && !is_assignment(rest) && shape::starts_with(rest, "execute");
                self.check_embedded(rest)?;
            } else {
                self.check_write(rest)?;
            }
        }
        Ok(())
    }

    /// Loops, cursors and RETURN QUERY run a statement of their own.
    fn check_embedded(&mut self, tokens: Tokens) -> Result<()> {
        let starts = "execute insert update delete merge with explain (";
        let opens = |pair: &[Token]| pair[0].depth == 0 && pair[0].is_any("in for is query") && pair[1].is_any(starts);
        let Some(at) = tokens.windows(2).position(opens) else { return Ok(()) };
        if tokens[at + 1].is("execute") {
            self.traits.dynamic_sql = true;
            return Ok(());
        }
        self.check_write(&tokens[at + 1..])
    }
}

/// Splits off one piece of PL/pgSQL's control flow that stands before a statement.
fn control_header<'t, 'a>(tokens: Tokens<'t, 'a>, declaring: &mut bool) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    let first = tokens.first()?;
    let through = |word| shape::find(tokens, word).map(|at| at + 1);
    let length = if first.is_any("declare begin") {
        *declaring = first.is("declare");
        1
    } else if *declaring || is_assignment(tokens) {
        return None;
    } else if first.is_any("else loop exception") {
        1
    } else if first.is_any("if elsif elseif when case") {
        through("then")?
    } else if first.is_any("for foreach while") {
        through("loop")?
    } else if first.is("#") {
        3 // #variable_conflict use_column
    } else if shape::starts_with(tokens, "< <") {
        5 // <<label>>
    } else {
        return None;
    };
    Some(tokens.split_at(length.min(tokens.len())))
}

fn is_assignment(tokens: Tokens) -> bool {
    let Some((first, rest)) = tokens.split_first() else { return false };
    (first.is_name() || first.kind == Kind::Parameter) && shape::starts_with_any(rest, ": = . [")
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
