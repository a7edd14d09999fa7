//! Writes the SQL that makes a described object. Pure: it never talks to a server.

mod columns;
mod grants;
mod parts;
mod relations;
mod routines;
mod sequences;
mod types;

pub use columns::{column_type, compression, generation, is_plain_not_null, storage, typed_name};
pub use grants::{grantee, privilege_names};
pub use parts::{policy_clauses, policy_command, reaction_state};
pub use sequences::sequence_options;

use crate::sql::names::{quote_name, quote_text};

/// Statements in the order in which they run. Each file here adds the methods for its kind of object.
#[derive(Default)]
pub struct DdlScript(Vec<String>);

impl DdlScript {
    pub fn statements(&self) -> &[String] {
        &self.0
    }

    fn add(&mut self, statement: impl Into<String>) {
        self.0.push(statement.into() + ";");
    }

    /// `object` is its kind and name, as in `TABLE app.item`.
    fn comment(&mut self, object: &str, comment: &Option<String>) {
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
