//! One call's use of the database: its connection, and the reset afterwards.

use super::connect::{Connection, rows};
use super::errors;
use super::facts::ServerFacts;
use super::interrupt::{Borrowed, Interrupter};
use super::link::{LentState, LinkKind, Loan, Mode, Residue};
use super::notices::Notices;
use super::pins::Pins;
use super::pool::{Lease, PoolKey, Pools};
use super::temp_files;
use super::timeouts::Timeouts;
use crate::config::{Config, Limits};
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use crate::watch::{TICK, Watch};
use postgres::SimpleQueryRow;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// A reset that takes longer costs the connection, not the next call.
const RESET_LIMIT: Duration = Duration::from_secs(2);
/// A firewall may drop an idle connection without a word. One that has been idle this long must prove itself.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
const PROOF_LIMIT: Duration = Duration::from_secs(3);

/// Connects when a transaction begins. Dropping it rolls back and resets, so drop it after the reply has gone out.
pub struct Session {
    pub(super) pools: Arc<Pools>,
    pub(super) watch: Arc<Watch>,
    pub terms: Terms,
    /// SQL for a script's settings. A statement outside a transaction gets them, unless the backend is a pooler's.
    pub settings_outside_transaction: String,
    pub(super) pool: PoolKey,
    notices: Notices,
    held: Option<HeldConnection>,
    /// See `keep_backend`.
    keeps_backend: bool,
    /// Closes when this call's second connection is back in its pool.
    pub(super) second_is_back: Option<mpsc::Receiver<()>>,
}

/// What one call asks of its transactions, beyond the settings.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// The call's tool has a `timeout` argument.
    pub offers_timeout: bool,
    /// That argument, which stands in for PG_STATEMENT_TIMEOUT.
    pub timeout: Option<Duration>,
    /// For a write's BEGIN. It cannot be set later, because our lookups come before the caller's statements.
    pub isolation: Option<&'static str>,
    /// A person has agreed that a superuser may run SQL which the guard could not read.
    pub allows_dynamic_sql: bool,
}

/// The connection in use, and what must happen to it before anyone else has it.
pub(super) struct HeldConnection {
    lease: Lease,
    pool: PoolKey,
    pub residue: Residue,
    /// Closing a statement is a message to the server, so it waits until the reply has gone out.
    pub prepared: Vec<postgres::Statement>,
    pub loan: Loan,
    /// See `Transaction::replica_lag`.
    pub replica_lag: Option<u64>,
    timeouts: Timeouts,
    must_close: bool,
    /// It was handed over by the previous call, whose read is still open.
    is_inherited: bool,
    /// The backend holds something that neither a rollback nor our reset removes.
    pub is_tainted: bool,
}

impl Session {
    pub fn new(pools: &Arc<Pools>, watch: Arc<Watch>) -> Self {
        let pool = PoolKey { database: pools.server.database.clone(), is_second: false };
        Self {
            pools: pools.clone(),
            watch,
            terms: Terms::default(),
            settings_outside_transaction: String::new(),
            pool,
            notices: Notices::default(),
            held: None,
            keeps_backend: false,
            second_is_back: None,
        }
    }

    pub fn move_to(&mut self, pools: &Arc<Pools>) {
        if !Arc::ptr_eq(&self.pools, pools) {
            *self = Self::new(pools, self.watch.clone());
        }
    }

    pub fn use_database(&mut self, database: &str) {
        database.clone_into(&mut self.pool.database);
    }

    /// Whether its reset can wait for a moment, to share the round trip of the next read's BEGIN.
    pub fn can_defer_reset(&self) -> bool {
        let is_fit = |held: &HeldConnection| {
            let is_direct = held.lease.as_ref().is_some_and(|it| !it.facts.pooled && it.facts.may_unlock);
            is_direct && matches!(held.residue, Residue::Open(Mode::Read)) && !held.must_close && !held.is_tainted
        };
        self.held.as_ref().is_some_and(is_fit) && self.watch.stopped().is_none()
    }

    /// The session of the next call, which takes over the connection and the duty to reset it.
    pub fn hand_over(mut self, watch: Arc<Watch>) -> Self {
        let mut next = Self::new(&self.pools, watch);
        self.watch.stop_through(None);
        if self.can_defer_reset() {
            next.held = self.held.take().map(|held| HeldConnection { is_inherited: true, ..held });
            next.make_stoppable(Borrowed::Nothing);
        }
        next
    }

    /// Ends the previous call's read, unless one of this call's has done so.
    pub fn release_inherited(&mut self) {
        if self.held.as_ref().is_some_and(|held| held.is_inherited) {
            self.release();
        }
    }

    /// Closing a backend of our own ends its read as well as a reset does, and takes no round trip.
    pub fn end_last_call(mut self) {
        if self.can_defer_reset() {
            self.close_afterwards();
        }
    }

    pub fn database(&self) -> &str {
        &self.pool.database
    }

    /// For a call that is about its database, but does not connect to it.
    pub fn check_database(&self) -> Result<()> {
        self.pools.check_allowed(self.database())
    }

    /// It connects if it must, and otherwise takes no round trip.
    pub fn pins(&mut self) -> Result<Arc<Pins>> {
        if let Some(connection) = self.held.as_ref().filter(|it| it.pool == self.pool).and_then(|it| it.lease.as_ref())
        {
            return Ok(connection.facts.pins.clone());
        }
        let lease = self.new_lease()?;
        let pins = lease.as_ref().expect("a lease starts connected").facts.pins.clone();
        self.pools.give_back(&self.pool, lease);
        Ok(pins)
    }

    pub fn config(&self) -> Arc<Config> {
        self.pools.config.clone()
    }

    pub fn notices(&self) -> Notices {
        self.notices.clone()
    }

    pub fn watch(&self) -> &Arc<Watch> {
        &self.watch
    }

    /// While this is on, a direct link's transactions share one backend, and so its temporary tables, as a script's do
    /// in psql. Turning it off closes that backend when the call ends.
    pub fn keep_backend(&mut self, keeps: bool) {
        if std::mem::replace(&mut self.keeps_backend, keeps) && !keeps {
            self.held
                .iter_mut()
                .filter(|held| held.lease.as_ref().is_some_and(|it| !it.facts.pooled))
                .for_each(|held| held.must_close = true);
        }
    }

    /// Ends what is open on a backend that is to be kept. Returns whether there is one.
    fn stay_on_backend(&mut self) -> bool {
        let can_stay = |held: &&mut HeldConnection| {
            self.keeps_backend && !held.must_close && !held.is_tainted && !held.is_inherited
        };
        let Some(held) = self.held.as_mut().filter(can_stay) else { return false };
        let Some(connection) = held.lease.as_mut().filter(|it| !it.facts.pooled) else { return false };
        held.prepared.clear();
        let sql = LinkKind::of(&connection.facts)
            .between_transactions(std::mem::replace(&mut held.residue, Residue::Committed));
        held.must_close = self.watch.step(Some(RESET_LIMIT)).is_err() || connection.client.batch_execute(&sql).is_err();
        connection.idle_since = Instant::now();
        self.watch.pause();
        !held.must_close
    }

    /// Ends what is open, resets the connection, and gives it back. The session can be used again.
    pub fn release(&mut self) {
        if self.stay_on_backend() {
            return self.wait_for_second();
        }
        let Some(HeldConnection { mut lease, pool, residue, prepared, loan, must_close, is_tainted, .. }) =
            self.held.take()
        else {
            return;
        };
        drop(prepared);
        self.watch.expect_waits_up_to(None);
        // A pooler's backend is handed back clean even if our connection must close. A tainted one is left in its
        // transaction instead, which makes the pooler discard it.
        let may_reset =
            self.watch.step(Some(RESET_LIMIT)).is_ok() && !is_tainted && (!must_close || !matches!(loan, Loan::None));
        let is_clean = may_reset && lease.as_mut().is_some_and(|connection| reset(connection, residue, loan));
        self.watch.stop_through(None);
        // A cancellation that is still on its way could land on the next call's statement.
        if !is_clean || must_close || self.watch.stopped().is_some() {
            *lease = None;
        }
        self.pools.give_back(&pool, lease);
        self.wait_for_second();
        self.watch.pause();
    }

    fn wait_for_second(&mut self) {
        if let Some(second) = self.second_is_back.take() {
            let _ = second.recv_timeout(RESET_LIMIT);
        }
    }

    /// Returns whether an earlier read is still open, since one read follows another without a reset of its own.
    pub(super) fn check_out(&mut self, mode: Mode) -> Result<bool> {
        let keeps_lease = mode == Mode::Read
            && self.can_defer_reset()
            && self.held.as_ref().is_some_and(|held| held.pool == self.pool);
        let mut lease = self.held.take_if(|_| keeps_lease).map(|held| held.lease);
        if let Some(connection) = lease.as_mut().and_then(|lease| lease.as_mut()) {
            connection.idle_since = Instant::now();
        }
        let lease = lease.map_or_else(|| self.new_lease(), Ok)?;
        let facts = &lease.as_ref().expect("a lease starts connected").facts;
        let timeouts = self.timeouts_on(facts, true);
        self.watch.expect_waits_up_to(timeouts.soonest());
        self.held = Some(HeldConnection {
            lease,
            pool: self.pool.clone(),
            residue: Residue::Open(mode),
            prepared: Vec::new(),
            loan: Loan::None,
            replica_lag: None,
            timeouts,
            must_close: false,
            is_inherited: false,
            is_tainted: false,
        });
        let notices = self.notices();
        self.connection().notices.lead_to(Some(notices));
        self.make_stoppable(Borrowed::Nothing);
        Ok(keeps_lease)
    }

    fn new_lease(&mut self) -> Result<Lease> {
        self.release();
        self.watch.step(None)?;
        if let Some(kept) = self.held.take() {
            return Ok(kept.lease);
        }
        let mut lease = self.pools.lease(&self.pool)?;
        if lease.take_if(|connection| !LinkKind::of(&connection.facts).can_serve(connection)).is_none() {
            return Ok(lease);
        }
        drop(lease);
        self.pools.lease(&self.pool)
    }

    /// Closes the connection at the end of the call, with whatever state it holds.
    pub(super) fn close_afterwards(&mut self) {
        self.held().must_close = true;
    }

    /// Tells the watch how to find and stop what this connection runs.
    pub(super) fn make_stoppable(&mut self, borrowed: Borrowed) {
        let (server, database) = (self.pools.server.clone(), self.held().pool.database.clone());
        let interrupter = Interrupter::new(self.connection(), server, database, borrowed);
        self.watch.stop_through(Some(Arc::new(interrupter)));
    }

    pub(super) fn timeouts(&mut self) -> Timeouts {
        self.held().timeouts
    }

    /// Returns the timeouts, which the caller is about to put in force.
    pub(super) fn change_timeouts(&mut self, limits_lock_waits: bool) -> Timeouts {
        let facts = self.connection().facts.clone();
        let timeouts = self.timeouts_on(&facts, limits_lock_waits);
        self.watch.expect_waits_up_to(timeouts.soonest());
        self.held().timeouts = timeouts;
        timeouts
    }

    pub(super) fn held(&mut self) -> &mut HeldConnection {
        self.held.as_mut().expect("a transaction has a connection")
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        self.held().lease.as_mut().expect("a lease starts connected")
    }

    /// Runs SQL of our own, which may be several statements, in one round trip.
    pub(super) fn send(&mut self, sql: &str) -> Result<Vec<SimpleQueryRow>> {
        self.start_step()?;
        let connection = self.connection();
        match connection.client.simple_query(&connection.facts.routed(sql)) {
            Ok(messages) => Ok(rows(messages).collect()),
            Err(error) => Err(self.failure(&error, None)),
        }
    }

    pub(super) fn has_been_idle(&mut self) -> bool {
        self.connection().idle_since.elapsed() > TRUSTED_FOR
    }

    /// Like `send`, for SQL to which a live server gives a receipt or an answer at once. The driver has no deadline,
    /// so the connection goes to a thread that can be left behind with it.
    pub(super) fn send_after_idling(&mut self, sql: &str) -> Result<Vec<SimpleQueryRow>> {
        self.watch.step(None)?;
        let mut connection = self.held().lease.take().expect("a lease starts connected");
        let notices = connection.notices.clone();
        let sql = connection.facts.routed(sql).into_owned();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let outcome = connection.client.simple_query(&sql);
            if let Err(mpsc::SendError((mut late, _))) = sender.send((connection, outcome)) {
                // A busy pooler was only slow. It would throw away a backend that is left in a transaction.
                drop(late.client.batch_execute("ROLLBACK"));
            }
        });
        let (connection, outcome) = loop {
            match receiver.recv_timeout(TICK) {
                Ok(answer) => break answer,
                Err(mpsc::RecvTimeoutError::Timeout) if notices.has_receipt() => {
                    self.watch.limit_step(self.limits().statement_timeout);
                    break receiver.recv().expect("the thread sends the connection back");
                }
                Err(mpsc::RecvTimeoutError::Timeout) if self.watch.step_time() < PROOF_LIMIT => {}
                Err(_) => {
                    notices.lead_to(None);
                    return Err(Error::connection("The idle connection no longer answers", "Try again."));
                }
            }
        };
        *self.held().lease = Some(connection);
        outcome.map(|messages| rows(messages).collect()).map_err(|error| self.failure(&error, None))
    }

    pub(super) fn start_step(&self) -> Result<()> {
        self.watch.step(self.limits().statement_timeout)
    }

    pub(super) fn failure(&mut self, error: &postgres::Error, statement: Option<&Statement>) -> Error {
        let error = self.watch.stopped().unwrap_or_else(|| self.server_error(error, statement));
        if error.kind == Kind::Connection {
            self.close_afterwards();
        }
        error
    }

    /// The server's own account of a failure, whether or not the call was stopped.
    pub(super) fn server_error(&mut self, failure: &postgres::Error, statement: Option<&Statement>) -> Error {
        let mut error = errors::convert(failure, statement, self.connection().facts.routing_comment.len());
        if error.sqlstate() == Some("25006") && !matches!(self.held().residue, Residue::Open(Mode::Read)) {
            // A new connection looks for a server that suits target_session_attrs.
            self.close_afterwards();
            return error.hint(
                "This server or role is read-only; writes need a primary. After a failover, try again: \
                 the next call connects anew.",
            );
        }
        let (Timeouts { statement, lock }, blocker) = (self.timeouts(), self.watch.blocker());
        match error.sqlstate() {
            // Behind a pooler, it is our own cancellation that ends a statement outside a transaction.
            Some("57014") if self.watch.stopped().is_some() => {
                error.message = "canceling statement due to statement timeout".to_owned();
            }
            // One code stands for a timeout and for a cancellation, so the time tells them apart.
            Some("57014") if statement.in_force().is_some_and(|limit| self.watch.step_time() >= limit) => {}
            Some("57014") => {
                return error.hint(
                    "Another session cancelled it, or a lower statement_timeout was set. Find out why before trying again.",
                );
            }
            Some("55P03") => {
                // NOWAIT has the same code, but is no interrupt.
                let timed_out = failure.as_db_error().is_some_and(|it| it.routine() == Some("ProcessInterrupts"));
                return errors::explain_timeout(error, lock.describe().filter(|_| timed_out), blocker);
            }
            Some("53400") if failure.as_db_error().is_some_and(temp_files::is_exceeded) => {
                let is_read = matches!(self.held().residue, Residue::Open(Mode::Read));
                return temp_files::explain(error, self.pools.config.temp_limit_kb.filter(|_| is_read));
            }
            _ => return error,
        }
        self.with_longer_timeout(errors::explain_timeout(error, statement.describe(), blocker))
    }

    pub(super) fn limits(&self) -> Limits {
        self.pools.config.limits_with(self.terms.timeout)
    }

    fn timeouts_on(&self, facts: &ServerFacts, limits_lock_waits: bool) -> Timeouts {
        let mut timeouts = Timeouts::new(&self.limits(), facts, limits_lock_waits);
        if self.terms.timeout.is_some() {
            timeouts.statement.variable = "the call's timeout";
        }
        timeouts
    }

    /// For a statement that ran out of time: adds how much more the call could have asked for, if any.
    fn with_longer_timeout(&mut self, error: Error) -> Error {
        let config = self.config();
        let longest = config.limits_with(Some(config.policy.max_timeout.unwrap_or(Duration::MAX)));
        let most = Timeouts::new(&longest, &self.connection().facts, false).statement.in_force();
        if !self.terms.offers_timeout || most <= self.timeouts().statement.in_force() {
            return error;
        }
        let ceiling = most.filter(|most| *most < Duration::MAX).map(|most| format!(", up to {} s", most.as_secs()));
        let hint = error.fields.get("hint").and_then(|hint| hint.as_str()).unwrap_or_default();
        let hint = format!("{hint} If it needs longer, pass timeout{}.", ceiling.unwrap_or_default());
        error.hint(hint)
    }

    /// Runs a clean-up on a new connection, even if the call was stopped. Each of its steps gets `limit`.
    pub fn despite_stop<T>(&mut self, limit: Duration, clean_up: impl FnOnce(&mut Self) -> T) -> T {
        self.release();
        let (terms, watch) = (self.terms, self.watch.clone());
        self.terms.timeout = Some(limit);
        let outcome = watch.despite_stop(|| {
            let outcome = clean_up(self);
            self.release();
            outcome
        });
        self.terms = terms;
        outcome
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.keep_backend(false);
        self.release();
    }
}

/// Returns whether the connection is fit for the next call.
fn reset(connection: &mut Connection, residue: Residue, loan: Loan) -> bool {
    connection.notices.lead_to(None);
    let lent = match loan {
        Loan::None => None,
        // This fails only if the failure came before the caller's read.
        Loan::Unlisted => connection.ask(Loan::recover_lists()).and_then(|lists| LentState::read(&lists).ok()),
        Loan::Listed(lent) => Some(lent),
    };
    let sql = match lent {
        Some(lent) => match prepare_return(connection, &lent) {
            Some(sql) => Some(sql),
            None => return false,
        },
        None => LinkKind::of(&connection.facts).reset(residue),
    };
    let is_clean = sql.is_none_or(|sql| connection.client.batch_execute(&connection.facts.routed(&sql)).is_ok());
    connection.idle_since = Instant::now();
    is_clean
}

/// Rolls back, and gives the SQL that returns a pooler's backend as we found it.
fn prepare_return(connection: &mut Connection, lent: &LentState) -> Option<String> {
    let link = LinkKind::of(&connection.facts);
    let listed = connection.ask(link.before_return())?;
    connection.removed_statements.extend(lent.new_statements(&listed).ok()?);
    Some(link.return_lent_backend(lent, &listed).ok()?.sql(&connection.facts))
}
