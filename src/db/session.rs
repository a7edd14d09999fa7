//! One call's use of the database: its connection, its transaction, and the reset afterwards.

use super::connect::{Backend, Connection, Facts, rows};
use super::errors::{self, statement_error};
use super::interrupt::{Borrowed, Interrupter};
use super::pool::{Lease, Pools};
use crate::config::Limits;
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use crate::sql::names::quote_list;
use crate::watch::Watch;
use postgres::SimpleQueryRow;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

/// A reset that takes longer costs the connection, not the next call.
const RESET_LIMIT: Duration = Duration::from_secs(2);
const UNLOCK: &str = "SELECT pg_catalog.pg_advisory_unlock_all()";

/// What a pooler has set for its clients, as calls that set it again after RESET ALL.
const POOLER_SETTINGS: &str = "\
    SELECT pg_catalog.format('SELECT pg_catalog.set_config(%L, %L, false);', name, setting) \
    FROM pg_catalog.pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction%';";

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
    pooler_settings: String,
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

    pub fn facts(&mut self) -> Result<Facts> {
        self.ensure_transaction()?;
        Ok(self.connection().facts.clone())
    }

    /// Whatever runs from here on may write, until `commit` or `release`. Otherwise all is READ ONLY.
    pub fn begin_write(&mut self) -> Result<()> {
        self.release();
        self.begin(true)
    }

    /// Raises now what COMMIT would.
    pub fn check_deferred_constraints(&mut self) -> Result<()> {
        self.restore_search_path()?;
        self.batch("SET CONSTRAINTS ALL IMMEDIATE").map(drop)
    }

    /// Resets the session first, inside the transaction: after COMMIT a pooler lends the backend to others.
    pub fn commit(&mut self) -> Result<()> {
        self.restore_search_path()?;
        let facts = self.facts()?;
        let mut reset = String::from("SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL; UNLISTEN *; DISCARD TEMP;");
        reset.push_str("SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL;");
        if let Some(transaction) = &mut self.transaction {
            transaction.prepared.clear();
            reset.push_str(&transaction.pooler_settings);
        }
        self.batch(&(reset + &leftovers(&facts, true)))?;

        self.watch.point_of_no_return(self.limits().statement_timeout)?;
        // An advisory lock may guard this very write, so it is held until the write is visible.
        let commit = if facts.pooled { format!("COMMIT; {UNLOCK}") } else { "COMMIT".to_owned() };
        let Err(error) = self.connection().client.batch_execute(&commit) else {
            self.transaction = None;
            return Ok(());
        };
        let refused_commit = |code: &str| !facts.pooled || code.starts_with("40") || code.starts_with("23");
        if statement_error(&error).is_some_and(|server| refused_commit(server.code().code())) {
            return Err(errors::convert(&error, None));
        }
        self.retire();
        Err(Error::outcome_unknown(&errors::cause(&error)))
    }

    /// Closes the connection at the end of the call, with whatever state it holds.
    pub fn retire(&mut self) {
        self.retiring = true;
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        let latest =
            self.lease.as_ref().and_then(|slot| slot.as_ref()).map(|connection| connection.notices.take());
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
                None => UNLOCK.to_owned(),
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

    pub(super) fn ensure_transaction(&mut self) -> Result<&mut Transaction> {
        if self.transaction.is_none() {
            self.release();
            self.begin(false)?;
        }
        Ok(self.transaction.get_or_insert_default())
    }

    /// Replaces a transaction in which nothing has run.
    pub(super) fn begin_again(&mut self) -> Result<()> {
        let writes = self.transaction.as_ref().is_some_and(|transaction| transaction.writes);
        self.release();
        self.begin(writes)
    }

    /// Leaves the connection outside any transaction, once it has proved to be alive. Returns what the next
    /// statement must start with, so that it can be found and stopped behind a pooler.
    pub(super) fn leave_transaction(&mut self) -> Result<String> {
        self.begin_write()?;
        self.batch("ROLLBACK")?;
        self.transaction = None;
        let tag = format!("/* {:016x} */ ", RandomState::new().hash_one(()));
        self.aim(Borrowed::Statement(tag.clone()));
        Ok(tag)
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

    /// SET statements for the timeouts. A limit of 0 leaves the role's own in force.
    pub(super) fn timeouts(&mut self, scope: &str, writes: bool) -> String {
        let Limits { statement_timeout, lock_timeout, .. } = self.limits();
        let lock_timeout = lock_timeout.filter(|_| writes && self.connection().facts.version >= 90300);
        let limits = [("statement_timeout", statement_timeout), ("lock_timeout", lock_timeout)];
        let set = |(name, limit): (&str, Option<Duration>)| {
            Some(format!("SET {scope} {name} = {};", limit?.as_millis()))
        };
        limits.into_iter().filter_map(set).collect()
    }

    /// SET statements for what the lexer and the results assume, and for a URL's schemas.
    pub(super) fn pinned_settings(&self, scope: &str) -> String {
        let schemas = &self.pools.server.search_path;
        let path = (!schemas.is_empty()).then(|| format!("search_path = {}", quote_list(schemas)));
        let pinned = ["standard_conforming_strings = on", "DateStyle = ISO", "extra_float_digits = 3"];
        pinned.into_iter().chain(path.as_deref()).map(|setting| format!("SET {scope} {setting};")).collect()
    }

    /// Stops a statement whose remaining rows nobody will read: closing the connection would wait for them all.
    pub(super) fn abort_statement(&mut self) {
        self.watch.interrupt();
        self.retire();
    }

    fn begin(&mut self, writes: bool) -> Result<()> {
        self.check_out(writes)?;
        // Nothing has run yet, so on a connection that died while idle this is safe to repeat.
        match self.open_transaction(writes) {
            Err(error) if error.kind == Kind::Connection => {
                self.release();
                self.check_out(writes)?;
                self.open_transaction(writes)
            }
            outcome => outcome,
        }
    }

    fn check_out(&mut self, writes: bool) -> Result<()> {
        self.watch.step(None)?;
        let mut lease = self.pools.lease(&self.database)?;
        // Behind a pooler the driver's type statements are gone, and a write cannot start again when it misses them.
        if lease
            .take_if(|connection| writes && connection.facts.pooled && connection.has_type_statements)
            .is_some()
        {
            drop(lease);
            lease = self.pools.lease(&self.database)?;
        }
        self.lease = Some(lease);
        self.aim(Borrowed::Nothing);
        Ok(())
    }

    /// Uses SET LOCAL, because a pooler shares everything else.
    fn open_transaction(&mut self, writes: bool) -> Result<()> {
        let pooled = self.connection().facts.pooled;
        let mut sql = String::from(if writes { "BEGIN;" } else { "BEGIN READ ONLY;" });
        if pooled {
            sql.push_str(
                "DEALLOCATE ALL; SELECT pg_catalog.pg_backend_pid(), EXTRACT(epoch FROM pg_catalog.now());",
            );
            if writes {
                sql.push_str(POOLER_SETTINGS);
            }
        }
        sql.push_str(&self.timeouts("LOCAL", writes));
        sql.push_str(&self.pinned_settings("LOCAL"));
        let rows = self.batch(&sql).inspect_err(|_| self.retire())?;
        let field = |row: &SimpleQueryRow, index: usize| row.get(index).unwrap_or_default().to_owned();
        let pooler_settings = rows.iter().skip(1).map(|row| field(row, 0)).collect();
        self.transaction = Some(Transaction { writes, pooler_settings, ..Transaction::default() });
        if let Some(row) = rows.first() {
            self.aim(Borrowed::Transaction(Backend { pid: field(row, 0), ours_at: field(row, 1) }));
        }
        Ok(())
    }

    fn aim(&mut self, borrowed: Borrowed) {
        let (server, database) = (self.pools.server.clone(), self.database.clone());
        let interrupter = Interrupter::new(self.connection(), &server, &database, borrowed);
        self.watch.aim(Some(Arc::new(interrupter)));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.release();
    }
}

/// Clears what outlives a rollback. DISCARD ALL would also break the driver's type statements.
fn leftovers(facts: &Facts, writes: bool) -> String {
    let sequences = if writes && facts.version >= 90400 { "DISCARD SEQUENCES;" } else { "" };
    format!("{sequences}{}", if facts.pooled { "DEALLOCATE ALL;" } else { "" })
}
