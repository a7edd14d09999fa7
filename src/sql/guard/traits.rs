//! What kind of statement the guard has let through.

use super::destruction::Destruction;
use crate::sql::lexer::{Kind, Token};
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

/// What running a statement has to take into account.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// Such as "UPDATE" or "CREATE TABLE".
    pub command: String,
    pub form: Form,
    /// A body runs SQL from a string, which the guard cannot read.
    pub dynamic_sql: bool,
    /// It leaves state in the session that only closing the connection clears.
    pub lingers: bool,
    /// It calls `setval`, which no rollback undoes.
    pub sets_sequence: bool,
    pub destroys: Vec<Destruction>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// It can stand in a subquery, or in a WITH clause if it changes data.
    Query,
    /// SHOW or EXPLAIN, whose rows are already text.
    Report,
    /// CALL or DO.
    Procedure,
    /// VACUUM or a CONCURRENTLY command.
    NonTransactional,
    #[default]
    Utility,
}

impl Traits {
    /// What the first words tell. The guard's rules fill in the rest.
    pub(super) fn of(tokens: Tokens) -> Self {
        Self { command: command(tokens), form: form(tokens), ..Self::default() }
    }
}

fn form(tokens: Tokens) -> Form {
    match &tokens[0] {
        first if first.is_any(QUERY_STARTS) || first.is_any("insert update delete merge") => Form::Query,
        first if first.is_any("show explain") => Form::Report,
        first if first.is_any("call do") => Form::Procedure,
        first if first.is("vacuum") => Form::NonTransactional,
        first if !first.is("refresh") && shape::find(tokens, "concurrently").is_some() => Form::NonTransactional,
        _ => Form::Utility,
    }
}

/// The driver keeps the server's command tag to itself, so this reads it off the tokens.
fn command(tokens: Tokens) -> String {
    let main = shape::commands(tokens).pop().filter(|main| !main.is_empty()).unwrap_or(tokens);
    if main[0].is_any(QUERY_STARTS) {
        return "SELECT".into();
    }
    let mut words = vec![shown(&main[0])];
    if main[0].is_any("create alter drop refresh") {
        let noise = "or replace global local temp temporary unlogged unique recursive constraint";
        for word in main[1..].iter().skip_while(|word| word.is_any(noise)) {
            words.push(shown(word));
            if !word.is_any("materialized foreign default event text search") {
                break;
            }
        }
    }
    words.join(" ")
}

/// A token for a message: a keyword in capitals, and never a literal, which may be long or private.
pub(super) fn shown(token: &Token) -> String {
    match token.kind {
        Kind::Word | Kind::Symbol => crate::rows::prefix(token.text, 63).to_ascii_uppercase(),
        _ => "…".into(),
    }
}
