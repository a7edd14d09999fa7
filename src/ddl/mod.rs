//! Writes the SQL that makes a described object. Pure: it never talks to a server.

mod columns;
mod grants;
mod others;
mod parts;
mod relations;
mod routines;
mod sequences;
mod types;

pub use columns::{
    alter_column, alter_own_column, column_type, compression, generation, is_plain_not_null, not_null_constraint,
    storage, storage_name, typed_name,
};
pub use grants::{grantee, privilege_names};
pub use others::{can_redefine_other, other_object, publication_of};
pub use parts::{named_constraint, policy_clauses, policy_command, reaction_state};
pub use relations::{alter, name_of, object as relation_object};
pub use routines::{function_in_grant, function_object};
pub use sequences::{is_identity, object as sequence_object, sequence_options};
pub use types::type_object;

use crate::sql::names::{quote_name, quote_text};
use std::collections::BTreeSet;

/// Statements in the order in which they run. Each file here adds the methods for its kind of object.
#[derive(Default)]
pub struct DdlScript {
    statements: Vec<String>,
    /// The roles whose privileges on a new object may have been changed by default privileges.
    default_grantees: BTreeSet<String>,
}

impl DdlScript {
    pub fn statements(&self) -> &[String] {
        &self.statements
    }

    pub fn add(&mut self, statement: impl Into<String>) {
        self.statements.push(statement.into() + ";");
    }

    /// `start` is the statement up to SET.
    pub fn change_storage_options(&mut self, start: &str, [old, new]: [&[String]; 2]) {
        let removed: Vec<&str> = old.iter().map(|it| option_name(it)).filter(|name| !has_option(new, name)).collect();
        if !removed.is_empty() {
            self.add(format!("{start} RESET ({})", removed.join(", ")));
        }
        if let Some(options) = storage_options(new) {
            self.add(format!("{start} SET {options}"));
        }
    }

    /// `object` is its kind and name, as in `TABLE app.item`.
    pub fn comment(&mut self, object: &str, comment: &Option<String>) {
        if let Some(comment) = comment {
            self.add(format!("COMMENT ON {object} IS {}", quote_text(comment)));
        }
    }
}

/// ` KEYWORDS value`, or nothing.
fn clause(keywords: &str, value: Option<impl AsRef<str>>) -> String {
    value.map(|value| format!(" {keywords} {}", value.as_ref())).unwrap_or_default()
}

/// A list in parentheses, with an item on each line.
fn block(items: &[String]) -> String {
    if items.is_empty() { "()".to_owned() } else { format!("(\n  {}\n)", items.join(",\n  ")) }
}

/// Writes `name=value` options as the list that WITH and SET take.
pub fn storage_options(options: &[String]) -> Option<String> {
    option_list(options, |name, value| format!("{name} = {}", quote_text(value)))
}

/// Writes `name=value` options as the list that OPTIONS takes.
pub fn foreign_options(options: &[String]) -> Option<String> {
    option_list(options, |name, value| format!("{} {}", quote_name(name), quote_text(value)))
}

fn option_list(options: &[String], write: fn(&str, &str) -> String) -> Option<String> {
    let pairs = options.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
    let written: Vec<String> = pairs.map(|(name, value)| write(name, value)).collect();
    (!written.is_empty()).then(|| format!("({})", written.join(", ")))
}

fn option_name(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}

fn has_option(options: &[String], name: &str) -> bool {
    options.iter().any(|option| option_name(option) == name)
}
