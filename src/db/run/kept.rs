//! Queries of our own that a backend keeps prepared, because planning them takes longer than a small read.
//!
//! Only a simple query can run one in the round trip of the caller's statement, and it cannot bind parameters.

use super::prepare::Prepared;
use crate::db::link::Mode;
use crate::db::{ServerFacts, Transaction};
use crate::error::{Error, Result};
use postgres::SimpleQueryRow;
use std::hash::{BuildHasher, RandomState};

/// What a connection has prepared.
pub struct Kept {
    /// Random, in case a pooler that passes for a server lets others share the backend.
    prefix: String,
    labels: Vec<&'static str>,
    has_failed: bool,
}

impl Default for Kept {
    fn default() -> Self {
        let prefix = format!("mcp_{:016x}", RandomState::new().hash_one(()));
        Self { prefix, labels: Vec::new(), has_failed: false }
    }
}

impl Transaction<'_> {
    /// Whether a kept query can follow this statement.
    pub(super) fn can_keep_after(&mut self, prepared: &Prepared) -> bool {
        self.mode == Mode::Read
            && prepared.bound.is_empty()
            // Without a semicolon no text can start a second statement, however the server reads it.
            && !prepared.statement.text().contains(';')
            // The plan would outlive the call's planner settings.
            && !self.context.has_settings()
            && !self.facts.pooled
            && self.facts.sees_locks
            // There our queries answer in bytes, which a simple query would spell out.
            && !self.facts.sql_ascii
            && !self.session.connection().kept.has_failed
    }

    /// Gives the rows of `sql`, and then those of the query with this label. `query` is called only the first time.
    pub(super) fn send_with_kept(
        &mut self,
        sql: &str,
        label: &'static str,
        query: &dyn Fn(&ServerFacts) -> String,
    ) -> Result<Vec<SimpleQueryRow>> {
        let kept = &self.session.connection().kept;
        let (name, is_new) = (format!("{}_{label}", kept.prefix), !kept.labels.contains(&label));
        let prepare = if is_new { format!("PREPARE {name} AS {};", query(&self.facts)) } else { String::new() };
        let rows = self.session.send(&format!("{sql};{prepare}EXECUTE {name}"))?;
        if is_new {
            self.session.connection().kept.labels.push(label);
        }
        // A function may have swallowed the cancellation and finished with half its work done.
        self.session.watch.stopped().map_or(Ok(rows), Err)
    }

    /// Whether the error says that the backend does not hold what we think, as after a function's DEALLOCATE.
    /// It holds only once, since the caller's own statement can raise such an error.
    pub(super) fn has_lost_kept(&mut self, error: &Error) -> bool {
        if !matches!(error.sqlstate(), Some("26000" | "42P05")) {
            return false;
        }
        let kept = &self.session.connection().kept;
        !kept.has_failed && error.message.contains(&kept.prefix)
    }

    /// Starts over, and keeps nothing more on this connection. A kept query fails only after the caller's has run.
    pub(super) fn start_over_without_kept(&mut self) -> Result<()> {
        self.start_over()?;
        self.session.connection().kept.has_failed = true;
        Ok(())
    }
}
