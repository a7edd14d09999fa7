//! Indexes that exist only for the planner, through the HypoPG extension.

use crate::db::{Batch, Transaction};
use crate::error::{Kind, Result};
use crate::sql::names::quote_text;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct HypoPg {
    /// Quoted.
    schema: String,
}

impl HypoPg {
    /// Adds the lookup `hypopg`, which has a row if the extension is installed.
    pub(super) fn look_for(batch: &mut Batch) {
        batch.look_up("hypopg", include_str!("server/extension.sql"), &["hypopg"]);
    }

    /// Makes these the only hypothetical indexes, in one round trip. Each item is one or more CREATE INDEX statements,
    /// and gets the names that plans will call them by. None if HypoPG refuses any of them.
    pub fn imagine(&self, transaction: &mut Transaction, items: &[String]) -> Result<Option<Vec<Vec<String>>>> {
        // No rollback removes a hypothetical index, and a failed call may not get to.
        transaction.set_backend_tainted(true);
        let schema = &self.schema;
        let mut batch = Batch::of(format!("SAVEPOINT mcp_hypopg; SELECT {schema}.hypopg_reset()"));
        for (number, statements) in items.iter().enumerate() {
            let statements = quote_text(statements);
            batch.command(format!("SELECT indexname AS item_{number} FROM {schema}.hypopg_create_index({statements})"));
        }
        batch.command("RELEASE mcp_hypopg");
        match transaction.send(batch) {
            Ok(answers) => {
                transaction.set_backend_tainted(!items.is_empty());
                Ok(Some((0..items.len()).map(|number| answers.texts(&format!("item_{number}"))).collect()))
            }
            Err(error) if error.sqlstate().is_none() || matches!(error.kind, Kind::Connection | Kind::Timeout) => {
                Err(error)
            }
            Err(_) => transaction.send(Batch::of("ROLLBACK TO mcp_hypopg; RELEASE mcp_hypopg")).map(|_| None),
        }
    }
}
