//! Refuses statements that promise to last beyond the call.
//!
//! Every call ends by resetting its connection. Such a statement would report success, and the next call would then
//! run without its effect.

use super::functions::is_listed;
use super::{Access, Inspection};
use crate::error::{Error, Result};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

const SESSION_LOCKS: &str = "pg_advisory_lock pg_advisory_lock_shared pg_try_advisory_lock pg_try_advisory_lock_shared";

impl Inspection<'_> {
    /// Refuses a `set_config` for the whole session, except in a script, whose settings last until it ends. Returns the
    /// parameters that stand as its third argument, since their values must be checked later.
    pub(super) fn check_lifetime(&mut self, tokens: Tokens) -> Result<Vec<usize>> {
        let flags = check_set_config(tokens);
        if self.access != Access::Script {
            return flags;
        }
        self.sets_for_session |= flags.is_err() || check_set(tokens, Access::Transaction).is_err();
        Ok(Vec::new())
    }
}

/// Outside a script, SET runs only as SET LOCAL or SET CONSTRAINTS, and only where other statements can follow it.
pub fn check_set(tokens: Tokens, access: Access) -> Result<()> {
    let is_local = shape::starts_with(tokens, "set local") || shape::starts_with(tokens, "set constraints");
    let lasts = access == Access::Script || (is_local && access == Access::Transaction);
    if shape::starts_with_any(tokens, "set reset") && !lasts {
        return Err(Error::refused(
            "No setting outlives a call. Use SET LOCAL in pg_execute_transaction, before the statements that need it.",
        ));
    }
    Ok(())
}

pub fn check_isolation(access: Access) -> Result<()> {
    if access == Access::Write {
        return Err(Error::refused(
            "No setting outlives a call. Make this the first statement in pg_execute_transaction.",
        ));
    }
    Ok(())
}

/// Unless its third argument is true, `set_config` asks for the rest of the session. Returns the parameters that
/// stand there, whose values are checked later.
fn check_set_config(tokens: Tokens) -> Result<Vec<usize>> {
    let mut flags = Vec::new();
    if !shape::runs_its_calls(tokens) {
        return Ok(flags);
    }
    // For each call that is open, its depth and where its latest argument starts, once it has more than one.
    let mut calls: Vec<(u32, Option<usize>)> = Vec::new();
    for (index, token) in tokens.iter().enumerate().skip(1) {
        if token.is("(") && tokens[index - 1].is_name() && tokens[index - 1].value() == "set_config" {
            calls.push((token.depth, None));
        } else if let Some((depth, start)) = calls.last_mut() {
            if token.is(",") && token.depth == *depth + 1 {
                *start = Some(index + 1);
            } else if token.depth <= *depth
                && let Some((_, Some(start))) = calls.pop()
            {
                flags.extend(check_flag(&tokens[start..index])?);
            }
        }
    }
    Ok(flags)
}

/// `text` is the value of the third argument of `set_config`.
pub fn check_is_local(text: &str) -> Result<()> {
    match is_listed("t tr tru true y ye yes on 1", &text.trim().to_ascii_lowercase()) {
        true => Ok(()),
        false => Err(setting_would_be_lost()),
    }
}

/// The parameter's index, if the argument is one.
fn check_flag(argument: Tokens) -> Result<Option<usize>> {
    let argument = expression::without_parentheses(argument);
    let value = expression::cast(argument).map_or(argument, |(value, _)| value);
    match expression::without_parentheses(value) {
        [parameter] if parameter.kind == TokenKind::Parameter => Ok(parameter.parameter_index()),
        [literal] if !literal.is_identifier() => check_is_local(&literal.value()).map(|()| None),
        _ => Err(setting_would_be_lost()),
    }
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
