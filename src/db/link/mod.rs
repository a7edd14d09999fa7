//! How a transaction begins, commits and is cleaned up after, on a direct link and through a pooler.
//!
//! A direct backend is ours alone, so it is reset after the reply. A pooler lends its backend to others the moment
//! that our transaction ends. There we clean up before COMMIT, and put back the settings that we found.

mod holdings;

use super::batch::{Answers, Batch};
use super::connect::Connection;
use super::facts::{Backend, ServerFacts};
use super::timeouts::{Timeouts, at_most};
use crate::config::Server;
use crate::error::Result;
use crate::sql::names::{quote_list, quote_text, text_array};
use holdings::{Holdings, UNLOCK_ALL};
use serde::Deserialize;

/// A write that hears nothing from us for this long is ended by the server, which frees its locks.
const IDLE_IN_TRANSACTION: &str = "10s";

const CLEAR_OBJECTS: &str = "CLOSE ALL; UNLISTEN *; DISCARD TEMP;";
const CLEAR_SETTINGS: &str = "SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL;";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
}

/// What a call has left on its connection.
#[derive(Clone, Copy)]
pub enum Residue {
    Open(Mode),
    Committed,
}

#[derive(Clone, Copy)]
pub struct LinkKind {
    pooled: bool,
    version: u32,
    flushes_counters: bool,
    sees_locks: bool,
}

/// Whether a pooler has lent us a backend, which must go back as it was.
#[derive(Default)]
pub enum Loan {
    #[default]
    None,
    /// A read has travelled with BEGIN. If it fails the driver drops all answers, so the backend keeps the lists too.
    Unlisted,
    Listed(LentState),
}

/// A pooler's backend as it was when it was lent to us.
pub struct LentState {
    holdings: Holdings,
    identity: Vec<String>,
    others: Vec<SessionSetting>,
}

#[derive(Deserialize)]
struct SessionSetting {
    name: String,
    value: String,
    custom: bool,
}

impl Loan {
    /// Goes between `LinkKind::begin` and such a read.
    pub const BEFORE_READ: &str = "SAVEPOINT mcp_lent";

    /// Asks for the lists of an `Unlisted` loan, after its read has failed.
    pub fn recover_lists() -> Batch {
        let mut batch = Batch::of("ROLLBACK TO mcp_lent");
        Holdings::list_saved(&mut batch);
        batch
    }

    pub fn state(&self) -> Option<&LentState> {
        if let Self::Listed(state) = self { Some(state) } else { None }
    }
}

impl LentState {
    /// From the answers to `LinkKind::begin` or `Loan::recover_lists`.
    pub fn read(answers: &Answers) -> Result<Self> {
        let (identity, others) = (answers.texts("identity"), answers.rows("found_settings")?);
        Ok(Self { holdings: Holdings::read(answers)?, identity, others })
    }

    pub fn statements(&self) -> &[String] {
        &self.holdings.statements
    }

    /// The statements that our call has prepared, from the answers to `before_commit` or `before_return`.
    pub fn new_statements(&self, answers: &Answers) -> Result<Vec<String>> {
        self.holdings.new_statements(answers)
    }
}

impl LinkKind {
    pub fn of(facts: &ServerFacts) -> Self {
        Self {
            pooled: facts.pooled,
            version: facts.version,
            flushes_counters: facts.counters_start_at_zero(),
            sees_locks: facts.sees_locks,
        }
    }

    /// Behind a pooler the driver's type statements are gone, and work that has begun cannot start again.
    pub fn can_serve(self, connection: &Connection) -> bool {
        !(self.pooled && connection.has_type_statements)
    }

    /// Every setting is LOCAL, because a pooler shares anything else. `saves_lists` is for a loan that will be `Unlisted`.
    pub fn begin(
        self,
        mode: Mode,
        isolation: Option<&str>,
        timeouts: &Timeouts,
        server: &Server,
        saves_lists: bool,
    ) -> Batch {
        let mut batch = Batch::default();
        batch.command(if mode == Mode::Write { "BEGIN" } else { "BEGIN READ ONLY" });
        if let Some(level) = isolation {
            batch.command(format!("SET TRANSACTION ISOLATION LEVEL {level}"));
        }
        if self.pooled {
            batch.command("SELECT pg_catalog.pg_backend_pid() AS backend, EXTRACT(epoch FROM pg_catalog.now())");
            Holdings::list_at_begin(&mut batch, self.sees_locks, saves_lists);
        }
        if self.pooled && mode == Mode::Write {
            batch.command(
                "SELECT session_user AS identity, pg_catalog.current_setting('role'), \
                 pg_catalog.current_setting('search_path')",
            );
            batch.look_up("found_settings", include_str!("found_settings.sql"), &[]);
            Holdings::list_objects(&mut batch);
        }
        batch.command(timeouts.sql(true) + &pinned_settings("LOCAL", server, self.version));
        if mode == Mode::Write {
            batch.command(self.idle_limit() + self.no_jit());
        }
        batch
    }

    /// `begin` with the reset of the read before it. A query ahead of BEGIN would become part of the new transaction and
    /// take its snapshot as a writer's, which under SERIALIZABLE can make other sessions fail.
    pub fn after_open_read(begin: Batch) -> Batch {
        let mut batch = Batch::of("ROLLBACK");
        batch.append(begin);
        batch.command(UNLOCK_ALL);
        batch
    }

    /// From the answers to `begin`: how to recognise a pooler's backend, and what was set on it.
    pub fn lent_backend(answers: &Answers) -> Result<Option<(Backend, LentState)>> {
        let Ok([pid, ours_at]) = <[String; 2]>::try_from(answers.texts("backend")) else { return Ok(None) };
        Ok(Some((Backend { pid, ours_at }, LentState::read(answers)?)))
    }

    /// What must run ahead of COMMIT, in a round trip of its own, on a pooler's backend.
    pub fn before_commit(self, found: &LentState) -> Option<Batch> {
        let [session_user, role, search_path] = found.identity.as_slice() else { return None };
        let mut batch = Batch::default();
        batch.command("SELECT pg_catalog.current_setting('synchronous_commit') AS durability");
        Holdings::list_statements(&mut batch);
        Holdings::list_objects(&mut batch);
        Holdings::list_our_cursors(&mut batch);
        batch.command(put_back("session_authorization", session_user));
        batch.command(format!("SELECT pg_catalog.set_config('role', {}, false)", quote_text(role)));
        let listed: Vec<&SessionSetting> = found.others.iter().filter(|setting| !setting.custom).collect();
        let names = text_array(listed.iter().map(|setting| setting.name.as_str()));
        let values = text_array(listed.iter().map(|setting| setting.value.as_str()));
        batch.look_up("restored", include_str!("restore_settings.sql"), &[&names, &values]);
        for SessionSetting { name, value, .. } in found.others.iter().filter(|setting| setting.custom) {
            batch.command(put_back(name, value));
        }
        batch.command(format!("RESET search_path; {}; {}", put_back("search_path", search_path), self.idle_limit()));
        Some(batch)
    }

    /// `cleanup` holds the answers to `before_commit`.
    pub fn commit_on_lent_backend(self, found: &LentState, cleanup: &Answers) -> Result<Batch> {
        let mut batch = Batch::default();
        found.holdings.remove_new_statements(cleanup, &mut batch)?;
        found.holdings.remove_new_objects(cleanup, &mut batch)?;
        // The cleanup has reset the write's own durability. An advisory lock may guard this very write, so it is
        // held until the write is visible.
        let durability = quote_text(&cleanup.texts("durability").concat());
        batch.command(format!("SET LOCAL synchronous_commit = {durability}; COMMIT"));
        found.holdings.release_new_locks(&mut batch);
        Ok(batch)
    }

    /// Rolls back on a pooler's backend, and lists what outlived that. The new transaction keeps the backend ours.
    pub fn before_return(self) -> Batch {
        let mut batch = Batch::of("ROLLBACK; BEGIN READ ONLY");
        Holdings::list_statements(&mut batch);
        batch
    }

    /// `listed` holds the answers to `before_return`.
    pub fn return_lent_backend(self, found: &LentState, listed: &Answers) -> Result<Batch> {
        let mut batch = Batch::default();
        found.holdings.remove_new_statements(listed, &mut batch)?;
        found.holdings.release_new_locks(&mut batch);
        batch.command("ROLLBACK");
        Ok(batch)
    }

    /// Whether this error in answer to `commit` proves that nothing was committed. Behind a pooler it may
    /// have come from what follows COMMIT.
    pub fn proves_rollback(self, sqlstate: &str) -> bool {
        !self.pooled || sqlstate.starts_with("40") || sqlstate.starts_with("23")
    }

    /// For when no backend is on loan to us.
    pub fn reset(self, residue: Residue) -> Option<String> {
        match residue {
            Residue::Open(_) if self.pooled => Some("ROLLBACK".to_owned()),
            Residue::Committed if self.pooled => None,
            Residue::Open(mode) => Some(format!("ROLLBACK; {}{UNLOCK_ALL}", self.clear_leftovers(mode))),
            Residue::Committed => {
                Some(format!("{CLEAR_OBJECTS}{CLEAR_SETTINGS}{}{UNLOCK_ALL}", self.clear_leftovers(Mode::Write)))
            }
        }
    }

    /// For a direct backend that goes on to the next transaction of the same call. Its objects and locks stay.
    pub fn between_transactions(self, residue: Residue) -> String {
        let rollback = if matches!(residue, Residue::Open(_)) { "ROLLBACK;" } else { "" };
        let flush = if self.flushes_counters { "SELECT pg_catalog.pg_stat_force_next_flush();" } else { "" };
        format!("{rollback}{CLEAR_SETTINGS}{flush}")
    }

    /// The settings for a statement that runs outside any transaction. Behind a pooler they would reach other
    /// clients, so there only the watch limits it.
    pub fn session_settings(self, timeouts: &Timeouts, server: &Server) -> Option<String> {
        (!self.pooled).then(|| timeouts.sql(false) + &pinned_settings("SESSION", server, self.version))
    }

    /// Compiling a catalog query takes longer than running it.
    pub fn no_jit(self) -> &'static str {
        if self.version >= 110000 { "SET LOCAL jit = off;" } else { "" }
    }

    fn idle_limit(self) -> String {
        if self.version < 90600 {
            return String::new();
        }
        at_most("idle_in_transaction_session_timeout", IDLE_IN_TRANSACTION)
    }

    /// Clears what outlives a rollback. DISCARD ALL would also break the driver's type statements.
    fn clear_leftovers(self, mode: Mode) -> String {
        let mut sql = String::new();
        if mode == Mode::Write && self.version >= 90400 {
            sql += "DISCARD SEQUENCES;";
        }
        if mode == Mode::Write && self.flushes_counters {
            sql += "SELECT pg_catalog.pg_stat_force_next_flush();";
        }
        sql
    }
}

/// SET statements for what the lexer and the results assume, and for a URL's schemas.
fn pinned_settings(scope: &str, server: &Server, version: u32) -> String {
    // These come first, so that PGDATESTYLE decides the order of day and month but not the form of the output.
    let mut sql = super::connect::session_defaults(scope, server);
    let float_digits = format!("extra_float_digits = {}", super::floats::default_digits(version));
    for setting in ["standard_conforming_strings = on", "DateStyle = ISO", &float_digits] {
        sql += &format!("SET {scope} {setting};");
    }
    if !server.search_path.is_empty() {
        sql += &format!("SET {scope} search_path = {};", quote_list(&server.search_path));
    }
    sql
}

/// Sets a value for the session, unless it is in force already. A custom setting that was never set stays so.
fn put_back(name: &str, value: &str) -> String {
    let missing_ok = if name.contains('.') { ", true" } else { "" };
    let (name, value) = (quote_text(name), quote_text(value));
    format!(
        "SELECT pg_catalog.set_config({name}, {value}, false) \
         WHERE pg_catalog.current_setting({name}{missing_ok}) OPERATOR(pg_catalog.<>) {value}"
    )
}
