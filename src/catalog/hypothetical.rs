//! Indexes that exist only for the planner, through the HypoPG extension.

use super::server::extension_schema;
use crate::db::Transaction;
use crate::error::Result;
use serde_json::Value;

pub struct HypoPg {
    schema: String,
}

impl HypoPg {
    pub fn find(transaction: &mut Transaction) -> Result<Option<Self>> {
        Ok(extension_schema(transaction, "hypopg")?.map(|schema| Self { schema }))
    }

    /// Returns whether HypoPG can model what these CREATE INDEX statements would build.
    pub fn create(&self, transaction: &mut Transaction, statements: &str) -> Result<bool> {
        // No rollback removes a hypothetical index, and a failed call may not get to. Closing the connection does.
        transaction.close_connection_afterwards();
        let sql = format!("SELECT indexname FROM {}.hypopg_create_index($1)", self.schema);
        let created = transaction.tentatively(|transaction| transaction.look_up::<Value>(&sql, &[statements]))?;
        Ok(created.is_some_and(|rows| !rows.is_empty()))
    }

    pub fn reset(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.look_up::<Value>(&format!("SELECT {}.hypopg_reset()::text", self.schema), &[]).map(drop)
    }
}
