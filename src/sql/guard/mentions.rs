//! Rules on the functions and relations that a statement names, wherever they stand in it.

use super::Inspection;
use super::aliases::ValueNames;
use super::functions::{FunctionClass, SCHEDULES, SECRET_RELATIONS, classify, is_listed};
use super::{is_crosstab, jobs};
use crate::error::{Error, Result};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens, ends_with};

impl Inspection<'_> {
    /// With `may_write` false, functions that change something are refused too.
    pub(super) fn check_mentions(&mut self, tokens: Tokens, may_write: bool) -> Result<()> {
        let mut value_names = None;
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            let (before, following) = (&tokens[..index], &tokens[index + 1..]);
            let name = token.value();
            let is_call = match before {
                _ if shape::starts_with(following, "(") => true,
                [.., qualifier, dot] if dot.is(".") && classify(&name).is_some() => {
                    self.in_sql_body || value_names.get_or_insert_with(|| ValueNames::of(tokens)).may_hold(qualifier)
                }
                _ => false,
            };
            if is_call {
                self.check_call(&name, before, following, may_write)?;
            }
            if is_secret_relation(&name) && !ends_with(before, "as") {
                return Err(Error::refused(format!(
                    "{name} holds credentials or the server's files. Use pg_roles, pg_foreign_server, \
                     pg_stat_subscription or pg_settings instead."
                )));
            }
        }
        Ok(())
    }

    fn check_call(&mut self, name: &str, before: Tokens, following: Tokens, may_write: bool) -> Result<()> {
        let schema = match before {
            [.., schema, dot] if dot.is(".") => schema.value(),
            _ => String::new(),
        };
        match classify(name) {
            _ if jobs::is_scheduled_by(&schema, name, following) => Err(forbidden(name, SCHEDULES)),
            _ if schema == "citus_internal" => Err(forbidden(name, "administers a Citus cluster")),
            _ if is_crosstab(name) => self.check_crosstab(following),
            // Only its two-argument form runs a query.
            Some(FunctionClass::Forbidden(_))
                if name == "ts_rewrite" && expression::arguments(following).len() == 3 =>
            {
                Ok(())
            }
            _ if ["pg_cancel_backend", "pg_terminate_backend"].contains(&name) => Err(Error::refused(format!(
                "{name} administers the server. It runs only alone in pg_execute, as SELECT {name}(123) with a literal \
                 pid, and only if the operator sets PG_ALLOW_ADMIN=sessions."
            ))),
            Some(FunctionClass::Forbidden(reason)) => Err(forbidden(name, reason)),
            Some(FunctionClass::Writes) if !may_write && name == "set_config" => {
                Err(Error::refused("set_config changes state, so it is not a read. Pass name=value in settings."))
            }
            Some(FunctionClass::Writes) if !may_write => {
                Err(Error::refused(format!("{name} changes state, so it is not a read. Use pg_execute.")))
            }
            Some(FunctionClass::Writes) if name == "set_config" => match expression::arguments(following).as_slice() {
                [[setting], value, ..] if setting.kind == TokenKind::String => {
                    self.check_setting(&setting.value(), value)
                }
                _ => Err(Error::refused("set_config needs the setting's name as a plain string. Or use SET LOCAL.")),
            },
            class => {
                self.command.lingers |= class == Some(FunctionClass::Lingers);
                Ok(())
            }
        }
    }
}

/// Checks DDL that refers to a function without calling it, perhaps in a string. An operator, an aggregate or a
/// rename could otherwise make a forbidden function callable under another name.
pub fn check_references(tokens: Tokens) -> Result<()> {
    for token in tokens.iter().filter(|token| token.is_name() || token.kind == TokenKind::String) {
        let name = token.value();
        if let Some(FunctionClass::Forbidden(reason)) = classify(&name) {
            return Err(forbidden(&name, reason));
        }
        if name == "set_config" {
            return Err(forbidden(&name, "could lift a timeout under another name"));
        }
    }
    Ok(())
}

fn is_secret_relation(name: &str) -> bool {
    // The first test spares most names a search of the list.
    (name.contains("pg_") || name.starts_with("user_")) && is_listed(SECRET_RELATIONS, name)
}

fn forbidden(name: &str, reason: &str) -> Error {
    Error::refused(format!("{name} {reason}, so no tool runs it. If it is needed, ask a person to run it in psql."))
}
