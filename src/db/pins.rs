//! The custom settings that the operator has fixed for this login, such as the tenant that row security goes by.
//! PostgreSQL lets any session change them, so we refuse to.

use super::connect::rows;
use super::context::GUARDING_EXTENSIONS;
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::sql::guard::Statement;
use crate::sql::guard::functions::is_listed;
use crate::sql::names::quote_text;

const NEXT_STEP: &str = "Leave it out, or ask the operator for a connection without it.";

#[derive(Clone, Default)]
pub struct Pins {
    /// In lower case.
    names: Vec<String>,
    /// One that is for this role or connection alone, and so is meant to narrow it.
    own: Option<String>,
    /// The functions whose source sets one of them, or any setting that it is given.
    setters: Vec<String>,
    /// The catalog is denied, so any custom setting may be pinned.
    are_hidden: bool,
}

impl Pins {
    /// The custom settings that this login was given by ALTER ROLE or ALTER DATABASE, but for empty ones, which only
    /// declare a name. It is for `Pins::read`, in the login's own round trip.
    pub(super) const SQL: &str = include_str!("pins.sql");

    /// `answers` are those to `SQL`, or None if it was denied. `options` are the connection's.
    pub(super) fn read(answers: Option<&[postgres::SimpleQueryRow]>, options: Option<&str>) -> Self {
        let mut pins = Self { are_hidden: answers.is_none(), ..Self::default() };
        let stored = answers.unwrap_or_default().iter().filter(|row| row.columns()[0].name() == "pinned");
        let stored = stored.map(|row| (row.get(0).unwrap_or_default().to_owned(), row.get(1) == Some("t")));
        for (name, is_own) in stored.chain(custom_options(options.unwrap_or_default()).map(|name| (name, true))) {
            let name = name.to_ascii_lowercase();
            if is_own && !is_listed(GUARDING_EXTENSIONS, &name) {
                pins.own = Some(name.clone());
            }
            pins.names.push(name);
        }
        pins
    }

    /// Takes a round trip, if anything is pinned.
    pub(super) fn find_setters(&mut self, client: &mut postgres::Client) {
        if self.names.is_empty() {
            return;
        }
        let escaped = |name: &String| name.replace(|it: char| !it.is_alphanumeric() && it != '_', r"\W+");
        let names = self.names.iter().map(escaped).collect::<Vec<_>>().join("|");
        let mut pattern = format!(r#"(set_config\s*\(\s*'+|\mset\s+((local|session)\s+)?"?)({names})\M"#);
        if self.own.is_some() {
            pattern += r"|set_config\s*\(\s*[^'\s]";
        }
        let sql = format!(
            "SELECT proname FROM pg_catalog.pg_proc WHERE oid OPERATOR(pg_catalog.>=) 16384 \
             AND prosrc OPERATOR(pg_catalog.~*) {}",
            quote_text(&pattern)
        );
        let found = client.simple_query(&sql).unwrap_or_default();
        self.setters = rows(found).filter_map(|row| row.get(0).map(str::to_owned)).collect();
    }

    /// `name` is in lower case.
    pub(super) fn hold(&self, name: &str) -> bool {
        name.contains('.') && (self.are_hidden || self.names.iter().any(|pinned| pinned == name))
    }

    pub fn check(&self, statement: &Statement) -> Result<()> {
        if let Some(name) = statement.custom_settings.iter().find(|name| self.hold(name)) {
            return Err(refusal(name));
        }
        if let Some(function) = self.setters.iter().find(|name| may_call(statement, name)) {
            return Err(Error::refused(format!(
                "{function} can change a setting that the operator has pinned for this connection. {NEXT_STEP}"
            )));
        }
        match self.own.as_ref().filter(|_| statement.command.dynamic_sql) {
            Some(name) => Err(Error::refused(format!(
                "SQL that is built at run time could change {name}, which the operator has pinned for this connection. \
                 Write the statements out."
            ))),
            None => Ok(()),
        }
    }
}

/// The text is searched too, for the bodies of the routines that it makes.
fn may_call(statement: &Statement, function: &str) -> bool {
    let (text, name) = (statement.text().to_lowercase(), function.to_lowercase());
    let is_call = |(at, _): (usize, &str)| {
        !text[..at].ends_with(|it: char| it.is_alphanumeric() || it == '_')
            && text[at + name.len()..].trim_start_matches('"').trim_start().starts_with('(')
    };
    statement.command.functions.iter().any(|called| called == function) || text.match_indices(&name).any(is_call)
}

pub(super) fn refusal(name: &str) -> Error {
    Error::refused(format!(
        "{} cannot be changed: the operator has pinned it for this role, database or connection, or has hidden \
         pg_db_role_setting, which would tell. {NEXT_STEP}",
        cut(name, 64)
    ))
}

/// The names in `-c app.tenant=7`, `-capp.tenant=7` and `--app.tenant=7`, where the server reads a dash as `_`.
fn custom_options(options: &str) -> impl Iterator<Item = String> {
    options.split_whitespace().filter_map(|word| {
        let (name, value) = word.split_once('=')?;
        let name = name.strip_prefix("--").or(name.strip_prefix("-c")).unwrap_or(name);
        (name.contains('.') && !value.is_empty()).then(|| name.replace('-', "_").replace('\\', ""))
    })
}
