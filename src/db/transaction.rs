//! Begins and commits a session's transaction, with the settings that it runs under.

use super::connect::{Backend, Facts};
use super::errors::{self, statement_error};
use super::interrupt::Borrowed;
use super::session::{RESET, Session, Transaction, UNLOCK, leftovers};
use crate::config::Limits;
use crate::error::{Error, Kind, Result};
use crate::sql::names::{quote_list, quote_text};
use postgres::SimpleQueryRow;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// What a pooler has set for its clients, as calls that set it again after RESET ALL.
const POOLER_SETTINGS: &str = "\
    SELECT pg_catalog.format('SELECT pg_catalog.set_config(%L, %L, false);', name, setting) \
    FROM pg_catalog.pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction%';";

impl Session {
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

    pub fn commit(&mut self) -> Result<()> {
        self.ensure_transaction()?.prepared.clear();
        // Deferred triggers run here, so that COMMIT itself has little left that could fail or hang.
        self.check_deferred_constraints()?;
        let facts = self.facts()?;
        let commit = if facts.pooled { self.reset_before_commit(&facts)? } else { "COMMIT".to_owned() };
        self.watch.point_of_no_return(self.limits().statement_timeout)?;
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

    /// Right after COMMIT a pooler lends the backend to others, so the reset comes first. Returns how to commit.
    fn reset_before_commit(&mut self, facts: &Facts) -> Result<String> {
        let pooler_settings = std::mem::take(&mut self.ensure_transaction()?.pooler_settings);
        let rows =
            self.batch(&format!("SHOW synchronous_commit; {RESET}{pooler_settings}{}", leftovers(facts, true)))?;
        let durability = quote_text(rows.first().and_then(|row| row.get(0)).unwrap_or("on"));
        // An advisory lock may guard this very write, so it is held until the write is visible.
        Ok(format!("SET LOCAL synchronous_commit = {durability}; COMMIT; {UNLOCK}"))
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

    /// SET statements for the timeouts. A limit of 0 leaves the role's own in force.
    pub(super) fn timeouts(&mut self, scope: &str, writes: bool) -> String {
        let Limits { statement_timeout, lock_timeout, .. } = self.limits();
        let lock_timeout = lock_timeout.filter(|_| writes && self.connection().facts.version >= 90300);
        let limits = [("statement_timeout", statement_timeout), ("lock_timeout", lock_timeout)];
        let set =
            |(name, limit): (&str, Option<Duration>)| Some(format!("SET {scope} {name} = {};", limit?.as_millis()));
        limits.into_iter().filter_map(set).collect()
    }

    /// SET statements for what the lexer and the results assume, and for a URL's schemas.
    pub(super) fn pinned_settings(&self, scope: &str) -> String {
        let schemas = &self.pools.server.search_path;
        let path = (!schemas.is_empty()).then(|| format!("search_path = {}", quote_list(schemas)));
        let pinned = ["standard_conforming_strings = on", "DateStyle = ISO", "extra_float_digits = 3"];
        pinned.into_iter().chain(path.as_deref()).map(|setting| format!("SET {scope} {setting};")).collect()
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

    /// Uses SET LOCAL, because a pooler shares everything else.
    fn open_transaction(&mut self, writes: bool) -> Result<()> {
        let pooled = self.connection().facts.pooled;
        let mut sql = String::from(if writes { "BEGIN;" } else { "BEGIN READ ONLY;" });
        if pooled {
            sql.push_str("DEALLOCATE ALL; SELECT pg_catalog.pg_backend_pid(), EXTRACT(epoch FROM pg_catalog.now());");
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
}
