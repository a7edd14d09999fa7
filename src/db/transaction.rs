//! Transactions as values. Any can read; only a `WriteTransaction` can write, and ending it consumes it.
//!
//! One that is dropped is rolled back by its session: before the next begins, or after the reply.

use super::connect::ServerFacts;
use super::context::ReadContext;
use super::errors::{self, statement_error};
use super::interrupt::Borrowed;
use super::link::{FoundSettings, Link, Mode, Residue, at_most};
use super::run::{Answers, Batch};
use super::session::Session;
use crate::config::Limits;
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use std::hash::{BuildHasher, RandomState};
use std::ops::{Deref, DerefMut};

pub struct Transaction<'s> {
    pub(super) session: &'s mut Session,
    pub(super) mode: Mode,
    pub(super) facts: ServerFacts,
    pub(super) progress: Progress,
    /// The caller's schemas, while catalog queries have put a safe search path in their place.
    pub(super) hidden_path: Option<Vec<String>>,
    pub(super) context: ReadContext,
}

/// What has run so far, which decides how to recover when the server rejects a statement's text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// Beginning again loses nothing.
    Nothing,
    /// Nothing has run since the savepoint `mcp_step`.
    AtSavepoint,
    Something,
}

pub struct WriteTransaction<'s> {
    transaction: Transaction<'s>,
    found_settings: FoundSettings,
    /// The savepoint `mcp_step` exists.
    has_savepoint: bool,
    next_checkpoint: Batch,
}

impl Session {
    /// Begins a READ ONLY transaction.
    pub fn read(&mut self) -> Result<Transaction<'_>> {
        self.read_as(&ReadContext::default())
    }

    /// Begins a READ ONLY transaction under a role and settings, which also hold if it starts over.
    pub fn read_as(&mut self, context: &ReadContext) -> Result<Transaction<'_>> {
        self.begin_read(context)?;
        Ok(Transaction { context: context.clone(), ..Transaction::new(self, Mode::Read, Progress::Nothing) })
    }

    fn begin_read(&mut self, context: &ReadContext) -> Result<()> {
        let (answers, _) = self.begin(Mode::Read, &|facts| context.batch(facts))?;
        context.check(&answers)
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
        let (answers, found_settings) = self.begin(Mode::Write, &first)?;
        let progress = if with_savepoint { Progress::AtSavepoint } else { Progress::Something };
        let transaction = Transaction::new(self, Mode::Write, progress);
        let next_checkpoint = Batch::default();
        Ok((WriteTransaction { transaction, found_settings, has_savepoint: with_savepoint, next_checkpoint }, answers))
    }

    /// For VACUUM and its kind, which commit as they go. `on_start` has the last word before it is sent.
    pub fn write_outside_transaction(
        &mut self,
        statement: &Statement,
        on_start: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Beginning a transaction proves the connection alive, which is safe to repeat. The statement is not.
        self.read()?;
        self.send("ROLLBACK")?;
        self.held().residue = Residue::Committed;
        // Behind a pooler, a statement outside a transaction can be found only by its text.
        let tag = format!("/* {:016x} */ ", RandomState::new().hash_one(()));
        let tagged = statement.clone().prefixed(&tag);
        self.make_stoppable(Borrowed::Statement(tag));
        let link = Link::of(&self.connection().facts);
        if let Some(settings) = link.session_settings(&self.limits(), &self.pools.server) {
            self.send(&settings)?;
        }
        on_start()?;
        self.watch.point_of_no_return(self.limits().statement_timeout)?;
        let Err(error) = self.connection().client.execute_typed(tagged.text(), &[]) else { return Ok(()) };
        if statement_error(&error).is_none() {
            self.close_afterwards();
            return Err(Error::outcome_unknown(&errors::cause(&error)));
        }
        Err(errors::convert(&error, Some(&tagged)))
    }

    pub(super) fn begin(
        &mut self,
        mode: Mode,
        first: &dyn Fn(&ServerFacts) -> Batch,
    ) -> Result<(Answers, FoundSettings)> {
        self.check_out(mode)?;
        match self.send_begin(mode, first) {
            // Nothing has run yet, so on a connection that died while idle this is safe to repeat.
            Err(error) if error.kind == Kind::Connection => {
                self.check_out(mode)?;
                self.send_begin(mode, first)
            }
            outcome => outcome,
        }
    }

    fn send_begin(&mut self, mode: Mode, first: &dyn Fn(&ServerFacts) -> Batch) -> Result<(Answers, FoundSettings)> {
        let facts = &self.connection().facts.clone();
        let (link, first) = (Link::of(facts), first(facts));
        let mut batch = link.begin(mode, &self.limits(), &self.pools.server);
        batch.append(first);
        let answers = Answers::new(self.send(&batch.sql(facts, false))?);
        let Some((backend, found_settings)) = Link::lent_backend(&answers)? else {
            return Ok((answers, FoundSettings::default()));
        };
        self.make_stoppable(backend);
        Ok((answers, found_settings))
    }
}

impl<'s> Transaction<'s> {
    fn new(session: &'s mut Session, mode: Mode, progress: Progress) -> Self {
        let facts = session.connection().facts.clone();
        Self { session, mode, facts, progress, hidden_path: None, context: ReadContext::default() }
    }

    pub fn facts(&self) -> &ServerFacts {
        &self.facts
    }

    pub fn limits(&self) -> Limits {
        self.session.limits()
    }

    pub fn database(&self) -> &str {
        self.session.database()
    }

    /// For state that no rollback clears: the connection is closed when the call ends.
    pub fn close_connection_afterwards(&mut self) {
        self.session.close_afterwards();
    }

    /// Runs `work` and takes back whatever it did, its locks included. None if the server refused it or
    /// timed it out; the transaction goes on either way.
    pub fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let progress = self.progress;
        self.send(Batch::of("SAVEPOINT mcp_tentative"))?;
        self.progress = Progress::Something;
        let value = match work(self) {
            Ok(value) => Some(value),
            Err(error)
                if error.kind == Kind::Arguments || error.sqlstate().is_some() && error.kind != Kind::Connection =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        // The rollback also brings the caller's search path back.
        self.hidden_path = None;
        self.send(Batch::of("ROLLBACK TO mcp_tentative; RELEASE mcp_tentative"))?;
        self.progress = progress;
        Ok(value)
    }

    /// Lowers the time that each statement may take, until the end of the `tentatively` that this is called in.
    pub fn limit_statements_to(&mut self, limit: &str) -> Result<()> {
        self.send(Batch::of(at_most("statement_timeout", limit)))?;
        Ok(())
    }

    /// Goes on in a new read transaction, after a failure that has made this one useless.
    pub fn start_over(&mut self) -> Result<()> {
        assert!(self.mode == Mode::Read, "a write never starts over");
        self.session.begin_read(&self.context)?;
        self.facts = self.session.connection().facts.clone();
        (self.hidden_path, self.progress) = (None, Progress::Nothing);
        Ok(())
    }
}

impl WriteTransaction<'_> {
    /// Keeps what has run so far, sends `batch`, and sets a savepoint for the next statement if it wants one.
    pub fn checkpoint(&mut self, batch: Batch, with_savepoint: bool) -> Result<Answers> {
        let mut whole = std::mem::take(&mut self.next_checkpoint);
        if std::mem::take(&mut self.has_savepoint) {
            whole.command("RELEASE mcp_step");
        }
        whole.append(batch);
        if with_savepoint {
            whole.command("SAVEPOINT mcp_step");
        }
        let answers = self.send(whole)?;
        self.has_savepoint = with_savepoint;
        self.progress = if with_savepoint { Progress::AtSavepoint } else { Progress::Something };
        Ok(answers)
    }

    /// For a command that can wait, and so needs no round trip of its own.
    pub fn send_with_next_checkpoint(&mut self, command: &str) {
        self.next_checkpoint.command(command);
    }

    /// Takes back what ran since the last checkpoint, even if it failed, and then sends `batch`.
    pub fn back_to_checkpoint(&mut self, batch: Batch) -> Result<Answers> {
        let mut whole = Batch::default();
        if self.has_savepoint {
            whole.command("ROLLBACK TO mcp_step");
            self.progress = Progress::AtSavepoint;
            self.hidden_path = None;
        }
        whole.append(batch);
        self.send(whole)
    }

    /// `on_commit` has the last word: if it fails, COMMIT is not sent.
    pub fn commit(mut self, on_commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let link = Link::of(&self.facts);
        // Deferred triggers may still be due, and they count on the caller's search path.
        self.restore_search_path()?;
        let cleanup = match link.before_commit(&self.found_settings) {
            Some(batch) => {
                // Their Close messages go with this trip. Nothing may travel ahead of COMMIT in its own.
                self.session.held().prepared.clear();
                Some(self.send(batch)?)
            }
            None => None,
        };
        on_commit()?;
        let session = self.transaction.session;
        session.watch.point_of_no_return(session.limits().statement_timeout)?;
        let Err(error) = session.connection().client.batch_execute(&link.commit(cleanup.as_ref())) else {
            session.held().residue = Residue::Committed;
            return Ok(());
        };
        if statement_error(&error).is_some_and(|server| link.proves_rollback(server.code().code())) {
            return Err(errors::convert(&error, None));
        }
        session.close_afterwards();
        Err(Error::outcome_unknown(&errors::cause(&error)))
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
