//! Which settings a statement may change for the length of its transaction.

use super::functions::is_listed;
use super::{Access, Inspection};
use crate::error::{Error, Result};
use crate::sql::command::Verb;
use crate::sql::shape::{self, Tokens};
use std::time::Duration;

/// Settings that the guard, the driver, the row counts or the server's log rely on, or that reach beyond the database.
const PROTECTED: &str = "\
    standard_conforming_strings backslash_quote client_encoding names \
    transaction transaction_* default_transaction_* idle_in_transaction_session_timeout session \
    session_authorization allow_system_table_mods allow_in_place_tablespaces dynamic_library_path \
    extension_control_path local_preload_libraries session_preload_libraries log_* pgaudit.* \
    zero_damaged_pages ignore_* track_counts all";

impl Inspection<'_> {
    /// Checks what follows SET or RESET: `[LOCAL] name {TO | =} value`.
    pub(super) fn check_assignment(&mut self, tokens: Tokens) -> Result<()> {
        let (name, value) = shape::assignment(tokens);
        self.check_setting(&name, value)
    }

    pub(super) fn check_setting(&mut self, name: &str, value: Tokens) -> Result<()> {
        let name = name.to_ascii_lowercase();
        // DDL stores its calls and SET clauses without running them, unless it fills a table or a materialized view.
        let stores_it = matches!(self.command.verb, Verb::Create | Verb::Alter)
            && !["CREATE TABLE", "CREATE MATERIALIZED VIEW"].iter().any(|tag| self.command.tag.starts_with(tag));
        if self.access != Access::Read && !self.in_routine && !stores_it {
            self.settings.push(proper_name(&name).to_owned());
        }
        if name.contains('.') {
            self.custom_settings.push(name.clone());
        }
        let (limit, variable) = match name.as_str() {
            "statement_timeout" => (self.limits.statement_timeout, "PG_STATEMENT_TIMEOUT"),
            "lock_timeout" => (self.limits.lock_timeout, "PG_LOCK_TIMEOUT"),
            _ if is_listed(PROTECTED, &name) => {
                return Err(Error::refused(format!("SET {name} would undo this server's safeguards. Leave it out.")));
            }
            _ => return Ok(()),
        };
        self.sets_timeout = true;
        let Some(limit) = limit else { return Ok(()) };
        match value {
            [value] if duration(&value.value()).is_some_and(|wanted| wanted <= limit && wanted.as_millis() > 0) => {
                Ok(())
            }
            _ => Err(Error::refused(format!(
                "{name} can only be lowered, to a plain value such as '1s'. The most is {} s, from {variable} \
                 or else the role's own limit.",
                limit.as_secs_f64()
            ))),
        }
    }
}

/// The setting behind the first word of SET TIME ZONE and its kin.
fn proper_name(name: &str) -> &str {
    match name {
        "time" => "timezone",
        "schema" => "search_path",
        "xml" => "xmloption",
        name => name,
    }
}

/// Reads a timeout as the server does, where a bare number is milliseconds.
pub fn duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_seconds = match unit {
        "" | "ms" => 0.001,
        "s" => 1.0,
        "min" => 60.0,
        "h" => 3600.0,
        "d" => 86400.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit_seconds).ok()
}
