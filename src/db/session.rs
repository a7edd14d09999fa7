//! One call's use of the database: its connection, and the reset afterwards.

use super::connect::{Connection, Facts, rows};
use super::errors;
use super::interrupt::{Borrowed, Interrupter};
use super::pool::{Lease, Pools};
use crate::config::Limits;
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use crate::watch::Watch;
use postgres::SimpleQueryRow;
use std::sync::Arc;
use std::time::Duration;

/// A reset that takes longer costs the connection, not the next call.
const RESET_LIMIT: Duration = Duration::from_secs(2);
/// Clears what a rollback would have, and a commit does not.
pub(super) const RESET: &str =
    "CLOSE ALL; UNLISTEN *; DISCARD TEMP; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL;";
pub(super) const UNLOCK: &str = "SELECT pg_catalog.pg_advisory_unlock_all()";

/// Connects on first use. Dropping it rolls back and resets, so drop it after the reply has gone out.
pub struct Session {
    pub(super) pools: Arc<Pools>,
    pub(super) watch: Arc<Watch>,
    database: String,
    lease: Option<Lease>,
    pub(super) transaction: Option<Transaction>,
    notices: Vec<String>,
    retiring: bool,
}

#[derive(Default)]
pub(super) struct Transaction {
    pub writes: bool,
    /// Something has run that starting again would lose, or run twice.
    pub has_run: bool,
    /// The caller's search path, while catalog queries run under a safe one.
    pub hidden_path: Option<SearchPath>,
    /// Closing a statement is a message to the server, so it waits until the reply has gone out.
    pub prepared: Vec<postgres::Statement>,
    /// SQL that restores what a pooler had set.
    pub pooler_settings: String,
}

pub(super) struct SearchPath {
    pub setting: String,
    pub schemas: Vec<String>,
}

impl Session {
    pub fn new(pools: &Arc<Pools>, watch: Arc<Watch>) -> Self {
        let database = pools.server.database.clone();
        Self {
            pools: pools.clone(),
            watch,
            database,
            lease: None,
            transaction: None,
            notices: Vec::new(),
            retiring: false,
        }
    }

    pub fn use_database(&mut self, database: &str) {
        self.release();
        database.clone_into(&mut self.database);
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    /// Closes the connection at the end of the call, with whatever state it holds.
    pub fn retire(&mut self) {
        self.retiring = true;
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        let latest = self.lease.as_ref().and_then(|slot| slot.as_ref()).map(|connection| connection.notices.take());
        self.notices.extend(latest.unwrap_or_default());
        std::mem::take(&mut self.notices)
    }

    /// Rolls back, resets, and gives the connection back. The session can be used again.
    pub fn release(&mut self) {
        self.notices = self.take_notices();
        let transaction = self.transaction.take().map(|transaction| transaction.writes);
        let Some(mut lease) = self.lease.take() else { return };
        let retiring = std::mem::take(&mut self.retiring);
        let may_reset = self.watch.step(Some(RESET_LIMIT)).is_ok() && !retiring;
        let is_clean = lease.as_mut().filter(|_| may_reset).is_some_and(|connection| {
            let reset = match transaction {
                Some(writes) => format!("ROLLBACK; {}{UNLOCK}", leftovers(&connection.facts, writes)),
                None if connection.facts.pooled => return true,
                None => format!("{RESET}{}{UNLOCK}", leftovers(&connection.facts, true)),
            };
            let outcome = connection.client.batch_execute(&reset);
            connection.notices.take();
            outcome.is_ok()
        });
        self.watch.aim(None);
        // A cancellation that is still on its way could land on the next call's statement.
        if !is_clean || self.watch.stopped().is_some() {
            *lease = None;
        }
        self.pools.give_back(&self.database, lease);
        self.watch.pause();
    }

    pub(super) fn limits(&self) -> Limits {
        self.pools.config.limits
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        self.lease.as_mut().and_then(|slot| slot.as_mut()).expect("a transaction has a connection")
    }

    /// Runs SQL of our own.
    pub(super) fn batch(&mut self, sql: &str) -> Result<Vec<SimpleQueryRow>> {
        self.start_step()?;
        match self.connection().client.simple_query(sql) {
            Ok(messages) => Ok(rows(messages).collect()),
            Err(error) => Err(self.failure(&error, None)),
        }
    }

    pub(super) fn start_step(&self) -> Result<()> {
        self.watch.step(self.limits().statement_timeout)
    }

    pub(super) fn failure(&mut self, error: &postgres::Error, statement: Option<&Statement>) -> Error {
        let error = self.watch.stopped().unwrap_or_else(|| errors::convert(error, statement));
        self.retiring |= error.kind == Kind::Connection;
        error
    }

    /// Stops a statement whose remaining rows nobody will read: closing the connection would wait for them all.
    pub(super) fn abort_statement(&mut self) {
        self.watch.interrupt();
        self.retire();
    }

    pub(super) fn check_out(&mut self, writes: bool) -> Result<()> {
        self.watch.step(None)?;
        let mut lease = self.pools.lease(&self.database)?;
        // Behind a pooler the driver's type statements are gone, and a write cannot start again when it misses them.
        if lease.take_if(|connection| writes && connection.facts.pooled && connection.has_type_statements).is_some() {
            drop(lease);
            lease = self.pools.lease(&self.database)?;
        }
        self.lease = Some(lease);
        self.aim(Borrowed::Nothing);
        Ok(())
    }

    pub(super) fn aim(&mut self, borrowed: Borrowed) {
        let (server, database) = (self.pools.server.clone(), self.database.clone());
        let interrupter = Interrupter::new(self.connection(), server, database, borrowed);
        self.watch.aim(Some(Arc::new(interrupter)));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.release();
    }
}

/// Clears what outlives a rollback. DISCARD ALL would also break the driver's type statements.
pub(super) fn leftovers(facts: &Facts, writes: bool) -> String {
    let sequences = if writes && facts.version >= 90400 { "DISCARD SEQUENCES;" } else { "" };
    format!("{sequences}{}", if facts.pooled { "DEALLOCATE ALL;" } else { "" })
}
