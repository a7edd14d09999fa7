//! What the catalog says about the relations that a read has touched. The question travels with the read itself.

use super::batch::{for_version, unexpected_shape};
use super::wrapper::raw;
use crate::db::{ServerFacts, Transaction};
use crate::error::{Error, Result};
use crate::sql::guard::Statement;
use crate::sql::names::quote_name;
use crate::sql::tables::names_table;
use serde::Deserialize;

#[derive(Default)]
pub struct Touched {
    secured: Vec<SecuredTable>,
}

/// A table that has row security turned on.
#[derive(Deserialize)]
struct SecuredTable {
    /// Quoted where it needs to be.
    schema: String,
    name: String,
    is_visible: bool,
    policies_bind_us: bool,
    parent_was_read: bool,
    /// For the views on it. None for one that was not read.
    policies_bind_views: Vec<Option<bool>>,
}

impl Touched {
    /// A query of one text column, whose values go to `add`. None where the server is too old to have any.
    pub(super) fn query(facts: &ServerFacts) -> Option<String> {
        let sql = for_version(include_str!("touched.sql"), facts.version);
        (facts.version >= 90500).then(|| format!("SELECT facts FROM ({sql}\nOFFSET 0) touched WHERE facts IS NOT NULL"))
    }

    pub(super) fn add(&mut self, json: &[u8]) -> Result<()> {
        self.secured.push(serde_json::from_slice(json).map_err(unexpected_shape)?);
        Ok(())
    }

    /// Some servers keep their locks from ordinary roles, and reads must work there too.
    pub(super) fn is_withheld(error: &Error) -> bool {
        matches!(error.sqlstate(), Some("42501" | "42883"))
            && ["pg_lock_status", "pg_roles", "pg_class", "pg_depend", "pg_rewrite", "pg_inherits"]
                .iter()
                .any(|name| error.message.contains(name))
    }

    /// The tables whose policies applied to the statement.
    pub fn row_security(&self, statement: &Statement) -> Vec<String> {
        let mut names = Vec::new();
        for table in self.secured.iter().filter(|table| table.policies_applied(statement)) {
            names.push(format!("{}.{}", table.schema, quote_name(&table.name)));
        }
        names.sort();
        names
    }
}

impl SecuredTable {
    fn policies_applied(&self, statement: &Statement) -> bool {
        if self.policies_bind_views.contains(&Some(true)) {
            return true;
        }
        // Through a parent only the parent's policies count, and through a view only the view's owner.
        let has_detour = self.parent_was_read || self.policies_bind_views.contains(&Some(false));
        self.policies_bind_us
            && (!has_detour || names_table(statement.text(), &self.schema, &self.name, self.is_visible))
    }
}

impl Transaction<'_> {
    /// Asks in a round trip of its own, after the read.
    pub(super) fn ask_touched(&mut self) -> Result<Touched> {
        let mut touched = Touched::default();
        let Some(sql) = Touched::query(&self.facts) else { return Ok(touched) };
        match self.each_row(&sql, &[], &mut |row| touched.add(raw(row, 0).unwrap_or_default())) {
            Err(error) if Touched::is_withheld(&error) => self.start_over()?,
            outcome => drop(outcome?),
        }
        Ok(touched)
    }
}
