//! Rules on the functions and relations that a statement names, wherever they stand in it.

use super::functions::{Class, SECRET_RELATIONS, classify, is_listed};
use super::{Inspection, settings};
use crate::error::{Error, Result};
use crate::sql::lexer::{Kind, Token};
use crate::sql::shape::{self, Tokens};

impl Inspection<'_> {
    /// With `may_write` false, functions that change something are refused too.
    pub(super) fn check_mentions(&mut self, tokens: Tokens, may_write: bool) -> Result<()> {
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            let (before, following) = (&tokens[..index], &tokens[index + 1..]);
            let follows = |word| before.last().is_some_and(|previous| previous.is(word));
            let name = token.value();
            // `x.f` calls f(x) as surely as `f(x)` does.
            if shape::starts_with(following, "(") || follows(".") {
                self.check_call(&name, before, following, may_write)?;
            }
            if (name.contains("pg_") || name.starts_with("user_"))
                && is_listed(SECRET_RELATIONS, &name)
                && !follows("as")
            {
                return Err(Error::refused(format!(
                    "{name} holds credentials or the server's files. Use pg_roles, pg_foreign_server, \
                     pg_stat_subscription or pg_settings instead."
                )));
            }
        }
        Ok(())
    }

    fn check_call(&mut self, name: &str, before: Tokens, following: Tokens, may_write: bool) -> Result<()> {
        let scheduled = name == "schedule" && matches!(before, [.., schema, _] if schema.value() == "cron");
        match classify(name) {
            _ if scheduled => Err(forbidden("cron.schedule", "runs SQL from a string")),
            // Only its two-argument form runs a query.
            Some(Class::Forbidden(_)) if name == "ts_rewrite" && shape::arguments(following).len() == 3 => Ok(()),
            Some(Class::Forbidden(reason)) => Err(forbidden(name, reason)),
            Some(Class::Writes) if !may_write => {
                Err(Error::refused(format!("{name} changes state, so it is not a read. Use pg_execute.")))
            }
            Some(Class::Writes) if name == "set_config" => match shape::arguments(following).as_slice() {
                [[setting], value, ..] if setting.kind == Kind::String => {
                    settings::check(&setting.value(), value, self.limits)
                }
                _ => Err(Error::refused("set_config needs the setting's name as a plain string. Or use SET LOCAL.")),
            },
            class => {
                self.command.lingers |= class == Some(Class::Lingers);
                Ok(())
            }
        }
    }
}

/// For DDL that names a function without calling it, even in a string, and could give it another name.
pub fn check_references(tokens: Tokens) -> Result<()> {
    let names = tokens.iter().filter(|token| token.is_name() || token.kind == Kind::String);
    names.map(Token::value).try_for_each(|name| match classify(&name) {
        Some(Class::Forbidden(reason)) => Err(forbidden(&name, reason)),
        Some(Class::Writes) if name == "set_config" => Err(forbidden(&name, "could lift a timeout under another name")),
        _ => Ok(()),
    })
}

fn forbidden(name: &str, reason: &str) -> Error {
    Error::refused(format!("{name} {reason}, so no tool runs it. If it is needed, ask a person to run it in psql."))
}
