//! Writes the statements that add a constraint without blocking a table while it is read.

use super::schema::TableId;
use crate::sql::command::{ClauseKind, NewConstraint};
use crate::sql::names::quote_name;

const MAX_NAME_BYTES: usize = 63;

/// The table of an ALTER TABLE.
pub struct AlteredTable<'a> {
    pub id: TableId,
    /// Its own name, without a schema or quotes.
    pub name: String,
    pub written_name: &'a str,
    /// The statement up to its first subcommand.
    pub head: &'a str,
    pub is_partitioned: bool,
    /// Of the server.
    pub version: u32,
}

impl AlteredTable<'_> {
    pub fn statement(&self, subcommand: &str) -> String {
        format!("{} {subcommand}", self.head)
    }

    /// None if the constraint has no safer form.
    pub fn add_constraint(&self, name: &str, constraint: &NewConstraint) -> Option<Vec<String>> {
        let name = quote_name(name);
        if let Some(index) = constraint.unique_index.as_ref().filter(|_| !self.is_partitioned) {
            let adoption = format!("ADD CONSTRAINT {name} {} USING INDEX {name} {}", index.keywords, index.timing);
            return Some(vec![
                format!("CREATE UNIQUE INDEX CONCURRENTLY {name} ON {} {}", self.written_name, index.definition),
                self.statement(adoption.trim_end()),
            ]);
        }
        let can_wait = match constraint.kind {
            ClauseKind::Check | ClauseKind::NotNull => true,
            ClauseKind::ForeignKey => !self.is_partitioned || self.version >= 180000,
            _ => false,
        };
        can_wait.then(|| validated_later(self.head, &name, &constraint.sql))
    }

    /// From PostgreSQL 12, a valid CHECK spares SET NOT NULL its scan.
    pub fn set_not_null(&self, column: &str) -> Option<Vec<String>> {
        let name = quote_name(&default_name(&self.name, &[column.to_owned()], "filled"));
        let column = quote_name(column);
        let statement = self.statement(&format!("ALTER COLUMN {column} SET NOT NULL"));
        (self.version >= 120000)
            .then(|| under_check(self.head, &name, &format!("CHECK ({column} IS NOT NULL)"), statement))
    }

    /// The constraint's own name, or else the one that the server would give it.
    pub fn name_of(&self, constraint: &NewConstraint) -> String {
        constraint.name.clone().unwrap_or_else(|| match constraint.kind {
            ClauseKind::PrimaryKey => default_name(&self.name, &[], "pkey"),
            ClauseKind::Unique => default_name(&self.name, &constraint.columns, "key"),
            ClauseKind::ForeignKey => default_name(&self.name, &constraint.columns, "fkey"),
            _ => default_name(&self.name, &constraint.columns, "check"),
        })
    }
}

/// Runs a statement while a passing CHECK proves what it would scan for.
pub fn under_check(head: &str, name: &str, check: &str, statement: String) -> Vec<String> {
    let mut steps = validated_later(head, name, check);
    steps.extend([statement, format!("{head} DROP CONSTRAINT {name}")]);
    steps
}

/// The name that the server gives a constraint: the longer part is cut until the whole fits.
pub fn default_name(table: &str, columns: &[String], label: &str) -> String {
    let (mut table, mut columns) = (table.to_owned(), columns.join("_"));
    let room = MAX_NAME_BYTES - label.len() - 1 - usize::from(!columns.is_empty());
    while table.len() + columns.len() > room {
        if table.len() > columns.len() {
            table.pop()
        } else {
            columns.pop()
        };
    }
    if columns.is_empty() { format!("{table}_{label}") } else { format!("{table}_{columns}_{label}") }
}

fn validated_later(head: &str, name: &str, body: &str) -> Vec<String> {
    vec![format!("{head} ADD CONSTRAINT {name} {body} NOT VALID"), format!("{head} VALIDATE CONSTRAINT {name}")]
}
