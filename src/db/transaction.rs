//! Transactions as values. Any can read; only a `WriteTransaction` can write, and ending it consumes it.
//!
//! One that is dropped is rolled back by its session: before the next begins, or after the reply.

use super::batch::{Answers, Batch};
use super::begin::{Opening, SharedRead};
use super::context::ReadContext;
use super::errors::{self, statement_error};
use super::facts::ServerFacts;
use super::link::{LinkKind, Loan, Mode, Residue};
use super::session::Session;
use super::timeouts::{Timeouts, at_most};
use crate::config::{Config, Limits};
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct Transaction<'s> {
    pub(super) session: &'s mut Session,
    pub(super) mode: Mode,
    pub(super) facts: ServerFacts,
    pub(super) progress: WorkSoFar,
    pub(super) context: ReadContext,
}

/// What has run so far, which decides how to recover when the server rejects a statement's text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkSoFar {
    /// Beginning again loses nothing.
    Nothing,
    /// Nothing has run since the savepoint `mcp_step`.
    AtSavepoint,
    Something,
}

pub struct WriteTransaction<'s> {
    transaction: Transaction<'s>,
    /// The savepoint `mcp_step` exists.
    has_savepoint: bool,
    /// How long the first round trip took.
    pub(super) first_trip: Duration,
}

impl Session {
    /// Begins a READ ONLY transaction.
    pub fn read(&mut self) -> Result<Transaction<'_>> {
        self.read_as(&ReadContext::default())
    }

    /// Begins a READ ONLY transaction under a role and settings, which also hold if it starts over.
    pub fn read_as(&mut self, context: &ReadContext) -> Result<Transaction<'_>> {
        self.begin_read(context, &|_| None)?;
        Ok(Transaction { context: context.clone(), ..Transaction::new(self, Mode::Read, WorkSoFar::Nothing) })
    }

    /// Begins a READ ONLY transaction for catalog queries. The lookups of `first` share the round trip of its BEGIN.
    pub fn read_catalog(&mut self, first: &dyn Fn(&mut Batch)) -> Result<(Transaction<'_>, Answers)> {
        let answers = self.begin_with(Mode::Read, &|facts| {
            let mut batch = Batch::of(LinkKind::of(facts).no_jit());
            first(&mut batch);
            batch
        })?;
        Ok((Transaction::new(self, Mode::Read, WorkSoFar::Nothing), answers))
    }

    /// Begins a READ ONLY transaction. `first` shares the round trip of its BEGIN.
    pub(super) fn read_with(&mut self, first: &Batch) -> Result<(Transaction<'_>, Answers)> {
        let answers = self.begin_with(Mode::Read, &|_| first.clone())?;
        Ok((Transaction::new(self, Mode::Read, WorkSoFar::Something), answers))
    }

    /// `read` gives the caller's read, if it can share the round trip.
    pub(super) fn begin_read(
        &mut self,
        context: &ReadContext,
        read: &dyn Fn(&ServerFacts) -> Option<SharedRead>,
    ) -> Result<Answers> {
        let opening = Opening { mode: Mode::Read, batch: &|facts| context.batch(facts), read };
        self.begin(&opening).map_err(|error| context.explain(error))
    }

    fn begin_with(&mut self, mode: Mode, batch: &dyn Fn(&ServerFacts) -> Batch) -> Result<Answers> {
        self.begin(&Opening { mode, batch, read: &|_| None })
    }

    /// Begins a transaction that may write. The lookups of `first` share the round trip of its BEGIN.
    pub fn write(
        &mut self,
        first: &dyn Fn(&ServerFacts) -> Batch,
        with_savepoint: bool,
    ) -> Result<(WriteTransaction<'_>, Answers)> {
        let first = |facts: &ServerFacts| {
            let mut batch = first(facts);
            if with_savepoint {
                batch.command("SAVEPOINT mcp_step");
            }
            batch
        };
        let started = Instant::now();
        let answers = self.begin_with(Mode::Write, &first)?;
        let progress = if with_savepoint { WorkSoFar::AtSavepoint } else { WorkSoFar::Something };
        let transaction = Transaction::new(self, Mode::Write, progress);
        Ok((WriteTransaction { transaction, has_savepoint: with_savepoint, first_trip: started.elapsed() }, answers))
    }

    /// For VACUUM and its kind, which commit as they go. `on_start` has the last word before it is sent.
    /// One that `waits_harmlessly` holds nobody up while it waits, and so goes without our `lock_timeout`.
    pub fn write_outside_transaction(
        &mut self,
        statement: &Statement,
        waits_harmlessly: bool,
        on_start: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Beginning a transaction proves the connection alive, which is safe to repeat. The statement is not.
        self.read()?;
        self.send("ROLLBACK")?;
        self.held().residue = Residue::Committed;
        self.held().loan = Loan::None;
        let tagged = statement.clone().prefixed(&self.tag_next_statement());
        let link = LinkKind::of(&self.connection().facts);
        if let Some(settings) = link.session_settings(&self.change_timeouts(!waits_harmlessly), &self.pools.server) {
            self.send(&(settings + &self.settings_outside_transaction))?;
        }
        on_start()?;
        self.watch.long_point_of_no_return(self.limits().statement_timeout)?;
        let connection = self.connection();
        let Err(error) = connection.client.execute_typed(&connection.facts.routed(tagged.text()), &[]) else {
            return Ok(());
        };
        if statement_error(&error).is_none() {
            self.close_afterwards();
            return Err(Error::outcome_unknown(&errors::cause(&error)));
        }
        Err(self.server_error(&error, Some(&tagged)))
    }
}

impl<'s> Transaction<'s> {
    pub(super) fn new(session: &'s mut Session, mode: Mode, progress: WorkSoFar) -> Self {
        let facts = session.connection().facts.clone();
        Self { session, mode, facts, progress, context: ReadContext::default() }
    }

    pub fn facts(&self) -> &ServerFacts {
        &self.facts
    }

    /// The seconds by which a standby was behind when this read began, if that is worth a mention.
    pub fn replica_lag(&mut self) -> Option<u64> {
        self.session.held().replica_lag
    }

    pub fn config(&self) -> Arc<Config> {
        self.session.config()
    }

    pub fn limits(&self) -> Limits {
        self.session.limits()
    }

    /// The limits of a write, with the role's own timeouts where those hold.
    pub fn write_limits(&self) -> Limits {
        let Timeouts { statement, lock } = Timeouts::new(&self.limits(), &self.facts, true);
        Limits { statement_timeout: statement.in_force(), lock_timeout: lock.in_force(), ..self.limits() }
    }

    pub fn database(&self) -> &str {
        self.session.database()
    }

    pub fn send(&mut self, batch: Batch) -> Result<Answers> {
        Ok(Answers::new(self.session.send(&batch.sql(&self.facts))?))
    }

    /// For state that no rollback clears: the connection is closed when the call ends.
    pub fn close_connection_afterwards(&mut self) {
        self.session.close_afterwards();
    }

    /// Says whether the backend holds state that only its end removes, such as a random seed.
    pub fn set_backend_tainted(&mut self, is_tainted: bool) {
        self.session.held().is_tainted = is_tainted;
    }

    /// Runs `work` and takes back whatever it did, its locks included. None if the server refused it or
    /// timed it out; the transaction goes on either way.
    pub fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let progress = self.progress;
        self.send(Batch::of("SAVEPOINT mcp_tentative"))?;
        self.progress = WorkSoFar::Something;
        let value = match work(self) {
            Ok(value) => Some(value),
            Err(error)
                if error.kind == Kind::Arguments || error.sqlstate().is_some() && error.kind != Kind::Connection =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        self.send(Batch::of("ROLLBACK TO mcp_tentative; RELEASE mcp_tentative"))?;
        self.progress = progress;
        Ok(value)
    }

    /// Like `tentatively`, for one batch and in one round trip. It waits for no lock for over a second.
    pub fn send_aside(&mut self, batch: Batch) -> Result<Option<Answers>> {
        const BACK: &str = "ROLLBACK TO mcp_aside; RELEASE mcp_aside";
        let mut whole = Batch::of("SAVEPOINT mcp_aside");
        whole.command(at_most("lock_timeout", "1s") + LinkKind::of(&self.facts).no_jit());
        whole.append(batch);
        whole.command(BACK);
        match self.send(whole) {
            Err(error) if error.sqlstate().is_some() && error.kind != Kind::Connection => {
                log::debug!("A look aside failed with SQLSTATE {}", error.sqlstate().unwrap_or_default());
                self.send(Batch::of(BACK)).map(|_| None)
            }
            answers => answers.map(Some),
        }
    }

    /// Lowers the time that each statement may take, until the end of the `tentatively` that this is called in.
    pub fn limit_statements_to(&mut self, limit: &str) -> Result<()> {
        self.send(Batch::of(at_most("statement_timeout", limit)))?;
        Ok(())
    }

    /// Goes on in a new read transaction, after a failure that has made this one useless.
    pub fn start_over(&mut self) -> Result<()> {
        assert!(self.mode == Mode::Read, "a write never starts over");
        self.session.begin_read(&self.context, &|_| None)?;
        self.facts = self.session.connection().facts.clone();
        self.progress = WorkSoFar::Nothing;
        Ok(())
    }
}

impl WriteTransaction<'_> {
    /// Keeps what has run so far, sends `batch`, and sets a savepoint for the next statement if it wants one.
    pub fn checkpoint(&mut self, batch: Batch, with_savepoint: bool) -> Result<Answers> {
        let mut whole = Batch::default();
        if std::mem::take(&mut self.has_savepoint) {
            whole.command("RELEASE mcp_step");
        }
        whole.append(batch);
        if with_savepoint {
            whole.command("SAVEPOINT mcp_step");
        }
        let answers = self.send(whole)?;
        self.has_savepoint = with_savepoint;
        self.progress = if with_savepoint { WorkSoFar::AtSavepoint } else { WorkSoFar::Something };
        Ok(answers)
    }

    /// Takes back what ran since the last checkpoint, even if it failed, and then sends `batch`.
    pub fn back_to_checkpoint(&mut self, batch: Batch) -> Result<Answers> {
        let mut whole = Batch::default();
        if self.has_savepoint {
            whole.command("ROLLBACK TO mcp_step");
            self.progress = WorkSoFar::AtSavepoint;
        }
        whole.append(batch);
        self.send(whole)
    }

    /// `on_commit` has the last word: if it fails, COMMIT is not sent.
    pub fn commit(mut self, on_commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let link = LinkKind::of(&self.facts);
        let sql = self.clean_up_for_commit(link)?;
        on_commit()?;
        let session = self.transaction.session;
        session.watch.point_of_no_return(session.limits().statement_timeout)?;
        // However COMMIT ends, a pooler's backend is no longer ours.
        session.held().loan = Loan::None;
        let Err(error) = session.connection().client.batch_execute(&self.transaction.facts.routed(&sql)) else {
            session.held().residue = Residue::Committed;
            return Ok(());
        };
        if statement_error(&error).is_some_and(|server| link.proves_rollback(server.code().code())) {
            return Err(session.server_error(&error, None));
        }
        session.close_afterwards();
        Err(Error::outcome_unknown(&errors::cause(&error)))
    }

    /// Returns the SQL that commits.
    fn clean_up_for_commit(&mut self, link: LinkKind) -> Result<String> {
        let Some(batch) = self.session.held().loan.state().and_then(|found| link.before_commit(found)) else {
            return Ok("COMMIT".to_owned());
        };
        // Their Close messages go with this trip. Nothing may travel ahead of COMMIT in its own.
        self.session.held().prepared.clear();
        let cleanup = self.send(batch)?;
        let found = self.session.held().loan.state().expect("the backend is still on loan");
        let (removed, commit) = (found.new_statements(&cleanup)?, link.commit_on_lent_backend(found, &cleanup)?);
        self.session.connection().removed_statements.extend(removed);
        Ok(commit.sql(&self.facts))
    }

    /// Rolls back now, so that the locks are gone before anyone is told or asked.
    pub fn rollback(self) {
        self.transaction.session.release();
    }
}

impl<'s> Deref for WriteTransaction<'s> {
    type Target = Transaction<'s>;

    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl DerefMut for WriteTransaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.transaction
    }
}
