//! The lines of a script that steer its session, and are not sent as they stand.

use crate::error::{Error, Result};
use crate::sql::expression;
use crate::sql::guard::duration;
use crate::sql::shape::{self, Tokens};
use std::time::Duration;

/// Limits on a session as a whole, which are ours to set.
const SESSION_LIMITS: &[&str] = &["idle_in_transaction_session_timeout", "idle_session_timeout", "transaction_timeout"];

/// The levels of isolation above the usual one, the stricter first.
pub const STRICT_LEVELS: &[&str] = &["serializable", "repeatable read"];

pub enum Control {
    /// With any level of isolation that it asks for.
    Begin(Option<&'static str>),
    /// With AND CHAIN, the next block starts at once.
    Commit {
        chains: bool,
    },
    /// A line that is skipped, such as SAVEPOINT, or a SET of something that this server fixes itself.
    Nothing,
    Do(Directive),
}

/// What must happen to the session ahead of a statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    /// Back to the value that the script began with. None is RESET ALL.
    Reset(Option<String>),
    /// A timeout, which can be lowered but not raised. Zero is no limit.
    Limit { name: String, wanted: Duration, is_local: bool },
    /// The script's own COMMIT, which ends its SET LOCALs and drops these temporary tables.
    EndBlock(Vec<String>),
}

/// None for a statement that goes to the guard. `script` is the whole text.
pub fn read(tokens: Tokens, script: &str) -> Result<Option<Control>> {
    let has = |word: &str| tokens.iter().any(|token| token.is(word));
    if shape::starts_with(tokens, "begin") || shape::starts_with(tokens, "start transaction") {
        let words = "work transaction isolation level read uncommitted committed repeatable serializable write ,";
        if !tokens[1..].iter().all(|token| token.is_any(words)) {
            return Err(Error::refused("BEGIN takes only a level of isolation here. Is a semicolon missing?"));
        }
        return Ok(Some(Control::Begin(STRICT_LEVELS.iter().copied().find(|level| level.split(' ').all(has)))));
    }
    if shape::starts_with_any(tokens, "commit end") {
        if !tokens[1..].iter().all(|token| token.is_any("work transaction and no chain")) {
            return Err(Error::refused("Only a plain COMMIT or END can stand here. Is a semicolon missing?"));
        }
        return Ok(Some(Control::Commit { chains: has("chain") && !has("no") }));
    }
    if shape::starts_with_any(tokens, "rollback abort") {
        return Err(Error::refused(
            "ROLLBACK is not allowed. Leave out the work that it discards, or try that with dry_run.",
        ));
    }
    // With no way back to a savepoint, it changes nothing.
    if let Some([_]) = shape::after_any(tokens, &["savepoint", "release savepoint", "release"]) {
        return Ok(Some(Control::Nothing));
    }
    match setting(tokens) {
        Some((name, value, is_local)) => read_setting(name, value, is_local, script),
        None => Ok(None),
    }
}

/// For a statement that only sets one setting: its name, its value unless that is the default, and whether it is
/// local. A list of values is left to the server.
fn setting(tokens: Tokens) -> Option<(String, Option<String>, bool)> {
    if let Some(rest) = shape::after(tokens, "reset") {
        let (name, rest) = shape::dotted_name(rest);
        let is_whole = !name.is_empty() && rest.is_empty();
        return is_whole.then(|| (shape::name_parts(name).join(".").to_ascii_lowercase(), None, false));
    }
    if let Some(rest) = shape::after(tokens, "set") {
        let is_local = shape::starts_with(rest, "local");
        return match shape::skip(shape::skip(rest, "local"), "session") {
            [names, value] if names.is("names") => Some(("client_encoding".into(), Some(value.value()), is_local)),
            [name, to, value] if name.is_name() && to.is_any("to =") && !(is_local && value.is("default")) => {
                Some((name.value().to_ascii_lowercase(), (!value.is("default")).then(|| value.value()), is_local))
            }
            _ => None,
        };
    }
    let (name, value, is_local) = expression::constant_set_config(tokens)?;
    Some((name.to_ascii_lowercase(), Some(value), is_local))
}

fn read_setting(name: String, value: Option<String>, is_local: bool, script: &str) -> Result<Option<Control>> {
    let Some(value) = value.map(|value| value.to_ascii_lowercase()) else {
        return Ok(Some(Control::Do(Directive::Reset((name != "all").then_some(name)))));
    };
    let is_harmless = match name.as_str() {
        "statement_timeout" | "lock_timeout" => {
            return Ok(duration(&value).map(|wanted| Control::Do(Directive::Limit { name, wanted, is_local })));
        }
        "standard_conforming_strings" => matches!(value.as_str(), "on" | "true") || !script.contains('\\'),
        // Only Unicode is ever read, and a dump that was converted to it still names its old encoding.
        "client_encoding" => true,
        name => SESSION_LIMITS.contains(&name),
    };
    Ok(is_harmless.then_some(Control::Nothing))
}
