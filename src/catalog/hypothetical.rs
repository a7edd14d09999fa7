//! Indexes that exist only for the planner, through the HypoPG extension.

use super::server::extension_schema;
use crate::db::Session;
use crate::error::Result;
use serde_json::Value;

pub struct HypoPg {
    schema: String,
}

impl HypoPg {
    pub fn find(session: &mut Session) -> Result<Option<Self>> {
        Ok(extension_schema(session, "hypopg")?.map(|schema| Self { schema }))
    }

    /// Returns whether HypoPG can model what these CREATE INDEX statements would build.
    pub fn create(&self, session: &mut Session, statements: &str) -> Result<bool> {
        // No rollback removes a hypothetical index, and a failed call may not get to. Closing the connection does.
        session.retire();
        let sql = format!("SELECT indexname FROM {}.hypopg_create_index($1)", self.schema);
        let created = session.attempt(|session| session.look_up::<Value>(&sql, &[statements]))?;
        Ok(created.is_some_and(|rows| !rows.is_empty()))
    }

    pub fn reset(&self, session: &mut Session) -> Result<()> {
        session.look_up::<Value>(&format!("SELECT {}.hypopg_reset()::text", self.schema), &[]).map(drop)
    }
}
