//! One call's use of the database: its connection, and the reset afterwards.

use super::connect::{Connection, rows};
use super::errors;
use super::interrupt::{Borrowed, Interrupter};
use super::link::{Link, Mode, Residue};
use super::notices::Notices;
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

/// Connects when a transaction begins. Dropping it rolls back and resets, so drop it after the reply has gone out.
pub struct Session {
    pub(super) pools: Arc<Pools>,
    pub(super) watch: Arc<Watch>,
    database: String,
    notices: Notices,
    held: Option<Held>,
}

/// The connection in use, and what must happen to it before anyone else has it.
pub(super) struct Held {
    lease: Lease,
    pub residue: Residue,
    /// Closing a statement is a message to the server, so it waits until the reply has gone out.
    pub prepared: Vec<postgres::Statement>,
    must_close: bool,
}

impl Session {
    pub fn new(pools: &Arc<Pools>, watch: Arc<Watch>) -> Self {
        let database = pools.server.database.clone();
        Self { pools: pools.clone(), watch, database, notices: Notices::default(), held: None }
    }

    pub fn use_database(&mut self, database: &str) {
        self.release();
        database.clone_into(&mut self.database);
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn notices(&self) -> Notices {
        self.notices.clone()
    }

    pub fn watch(&self) -> &Arc<Watch> {
        &self.watch
    }

    /// Ends what is open, resets the connection, and gives it back. The session can be used again.
    pub fn release(&mut self) {
        let Some(Held { mut lease, residue, prepared, must_close }) = self.held.take() else { return };
        drop(prepared);
        let may_reset = self.watch.step(Some(RESET_LIMIT)).is_ok() && !must_close;
        let is_clean = may_reset && lease.as_mut().is_some_and(|connection| reset(connection, residue));
        self.watch.stop_through(None);
        // A cancellation that is still on its way could land on the next call's statement.
        if !is_clean || self.watch.stopped().is_some() {
            *lease = None;
        }
        self.pools.give_back(&self.database, lease);
        self.watch.pause();
    }

    pub(super) fn check_out(&mut self, mode: Mode) -> Result<()> {
        self.release();
        self.watch.step(None)?;
        let mut lease = self.pools.lease(&self.database)?;
        if lease.take_if(|connection| !Link::of(&connection.facts).can_serve(connection, mode)).is_some() {
            drop(lease);
            lease = self.pools.lease(&self.database)?;
        }
        self.held = Some(Held { lease, residue: Residue::Open(mode), prepared: Vec::new(), must_close: false });
        let notices = self.notices();
        self.connection().notices.lead_to(Some(notices));
        self.make_stoppable(Borrowed::Nothing);
        Ok(())
    }

    /// Closes the connection at the end of the call, with whatever state it holds.
    pub(super) fn close_afterwards(&mut self) {
        self.held().must_close = true;
    }

    /// Tells the watch how to find and stop what this connection runs.
    pub(super) fn make_stoppable(&mut self, borrowed: Borrowed) {
        let (server, database) = (self.pools.server.clone(), self.database.clone());
        let interrupter = Interrupter::new(self.connection(), server, database, borrowed);
        self.watch.stop_through(Some(Arc::new(interrupter)));
    }

    pub(super) fn limits(&self) -> Limits {
        self.pools.config.limits
    }

    pub(super) fn held(&mut self) -> &mut Held {
        self.held.as_mut().expect("a transaction has a connection")
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        self.held().lease.as_mut().expect("a lease starts connected")
    }

    /// Runs SQL of our own, which may be several statements, in one round trip.
    pub(super) fn send(&mut self, sql: &str) -> Result<Vec<SimpleQueryRow>> {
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
        if error.kind == Kind::Connection {
            self.close_afterwards();
        }
        error
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.release();
    }
}

/// Returns whether the connection is fit for the next call.
fn reset(connection: &mut Connection, residue: Residue) -> bool {
    connection.notices.lead_to(None);
    match Link::of(&connection.facts).reset(residue) {
        Some(sql) => connection.client.batch_execute(&sql).is_ok(),
        None => true,
    }
}
