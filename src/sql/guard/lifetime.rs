//! Refuses statements that promise to last beyond the call.
//!
//! Every call ends by resetting its connection. Such a statement would report success, and the next call would then
//! run without its effect.

use super::Access;
use super::functions::is_listed;
use crate::error::{Error, Result};
use crate::sql::expression;
use crate::sql::lexer::{Token, TokenKind};
use crate::sql::shape::{self, Tokens};

const SESSION_LOCKS: &str = "pg_advisory_lock pg_advisory_lock_shared pg_try_advisory_lock pg_try_advisory_lock_shared";

/// SET runs only as SET LOCAL or SET CONSTRAINTS, and only where other statements can follow it.
pub fn check_set(tokens: Tokens, access: Access) -> Result<()> {
    let is_local = shape::starts_with(tokens, "set local") || shape::starts_with(tokens, "set constraints");
    if shape::starts_with_any(tokens, "set reset") && !(is_local && access == Access::Transaction) {
        return Err(Error::refused(
            "No setting outlives a call. Use SET LOCAL in pg_execute_transaction, before the statements that need it.",
        ));
    }
    Ok(())
}

/// With `false` as its third argument, `set_config` asks for the rest of the session.
pub fn check_set_config(tokens: Tokens) -> Result<()> {
    if !shape::runs_its_calls(tokens) {
        return Ok(());
    }
    for (index, pair) in tokens.windows(2).enumerate() {
        if pair[1].is("(")
            && pair[0].is_name()
            && pair[0].value() == "set_config"
            && let [_, _, is_local] = expression::arguments(&tokens[index + 1..])[..]
            && is_false(is_local)
        {
            return Err(setting_would_be_lost());
        }
    }
    Ok(())
}

/// A SELECT that only changes settings or takes session locks has no effect in a call of its own.
pub fn check_lone_select(tokens: Tokens) -> Result<()> {
    let Some(query) = shape::after(tokens, "select") else { return Ok(()) };
    let mut changes_setting = false;
    for item in shape::split(shape::before(query, "from where"), ",") {
        match expression::lone_call(item) {
            Some((name, _)) if name == "set_config" => changes_setting = true,
            Some((name, _)) if is_listed(SESSION_LOCKS, &name) => {}
            _ => return Ok(()),
        }
    }
    if changes_setting {
        return Err(setting_would_be_lost());
    }
    Err(Error::refused(
        "No advisory lock outlives a call. Use pg_advisory_xact_lock in pg_execute_transaction, before the statements \
         that need it.",
    ))
}

fn setting_would_be_lost() -> Error {
    Error::refused(
        "No setting outlives a call. Use SET LOCAL, or set_config with true as its third argument, in \
         pg_execute_transaction, before the statements that need it.",
    )
}

/// Whether the expression is a literal that `set_config` takes as false, which includes NULL.
fn is_false(expression: Tokens) -> bool {
    let expression = expression::without_parentheses(expression);
    match expression::cast(expression).map_or(expression, |(value, _)| value) {
        [literal] => literal.is_any("false null 0") || is_false_text(literal),
        _ => false,
    }
}

fn is_false_text(token: &Token) -> bool {
    token.kind == TokenKind::String
        && is_listed("f fa fal fals false n no of off 0", &token.value().trim().to_ascii_lowercase())
}
