//! What the worker running a call shares with the thread that may have to stop it.
//!
//! The driver has no deadline of its own, so stopping escalates: cancel the statement, end its backend,
//! and at last give up on the worker. One lock decides between stopping and committing, so a call that
//! was reported as stopped can never commit afterwards.

use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Lets the server's own `statement_timeout` fire first, which keeps the connection.
const SERVER_GRACE: Duration = Duration::from_millis(750);
/// How often whoever supervises a call should `enforce`.
pub const TICK: Duration = Duration::from_millis(50);
const TERMINATE_AFTER: Duration = Duration::from_millis(400);
pub const ABANDON_AFTER: Duration = Duration::from_millis(1500);
/// Looking for a blocker takes a connection, so it starts only this long before a wait could time out.
const LOOK_AHEAD: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Watch(Mutex<WatchState>);

/// Ways to watch and stop what a connection is running. None blocks.
pub trait Interrupt: Send + Sync {
    fn cancel(&self);
    fn terminate(&self);
    fn look_for_blocker(&self);
    /// A sentence on the lock that a recent look saw it waiting for.
    fn blocker(&self) -> Option<String>;
    fn pid(&self) -> Option<u32>;
}

#[derive(Default)]
struct WatchState {
    target: Option<Arc<dyn Interrupt>>,
    limit: Option<(Instant, Duration)>,
    stopping_since: Option<Instant>,
    wait_limit: Option<Duration>,
    next_look: Option<Instant>,
    cancelled: bool,
    terminated: bool,
    committing: bool,
    last_word: Option<LastWord>,
}

type LastWord = Box<dyn FnOnce(&Error, bool) + Send>;

impl Watch {
    /// Names the connection that the call is using, if any.
    pub fn stop_through(&self, target: Option<Arc<dyn Interrupt>>) {
        self.state().target = target;
    }

    /// Says how soon the server may cut short a wait for a lock, in the steps to come.
    pub fn expect_waits_up_to(&self, limit: Option<Duration>) {
        self.state().wait_limit = limit;
    }

    pub fn blocker(&self) -> Option<String> {
        self.state().target.as_ref()?.blocker()
    }

    /// `last_word` gets the call's answer, and whether it was cancelled, if its worker is given up.
    pub fn when_given_up(&self, last_word: impl FnOnce(&Error, bool) + Send + 'static) {
        self.state().last_word = Some(Box::new(last_word));
    }

    /// Starts the clock for one step, unless the call has been stopped.
    pub fn step(&self, limit: Option<Duration>) -> Result<()> {
        self.state().step(limit)
    }

    /// Like `step`, for one that cannot be taken back.
    pub fn point_of_no_return(&self, limit: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.step(limit)?;
        state.committing = true;
        Ok(())
    }

    pub fn pause(&self) {
        let mut state = self.state();
        (state.limit, state.next_look) = (None, None);
    }

    /// Why the call was stopped, if it was.
    pub fn stopped(&self) -> Option<Error> {
        let state = self.state();
        state.stopping_since.map(|_| state.reason())
    }

    pub fn cancel(&self) {
        let mut state = self.state();
        state.cancelled = true;
        state.stop();
    }

    /// Stops the running statement for a reason of the worker's own, so the call is still answered.
    pub fn interrupt(&self) {
        self.state().stop();
    }

    pub fn may_have_committed(&self) -> bool {
        self.state().committing
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().cancelled
    }

    /// Takes whichever step is due. Returns the call's answer once its worker must be given up.
    pub fn enforce(&self) -> Option<Error> {
        let mut state = self.state();
        if state.limit.is_some_and(|(since, limit)| since.elapsed() > limit + SERVER_GRACE) {
            state.stop();
        }
        state.look_if_due();
        let stopping_for = state.stopping_since?.elapsed();
        if stopping_for > TERMINATE_AFTER && !state.terminated {
            state.terminated = true;
            if let Some(target) = &state.target {
                target.terminate();
            }
        }
        if stopping_for <= ABANDON_AFTER {
            return None;
        }
        let reason = state.reason_for_giving_up();
        if let Some(last_word) = state.last_word.take() {
            last_word(&reason, state.cancelled);
        }
        Some(reason)
    }

    fn state(&self) -> MutexGuard<'_, WatchState> {
        lock(&self.0)
    }
}

impl WatchState {
    fn step(&mut self, limit: Option<Duration>) -> Result<()> {
        if self.stopping_since.is_some() {
            return Err(self.reason());
        }
        self.limit = limit.map(|limit| (Instant::now(), limit));
        self.next_look = self.wait_limit.map(|limit| Instant::now() + (limit - LOOK_AHEAD.min(limit / 2)));
        Ok(())
    }

    fn look_if_due(&mut self) {
        if let (Some(target), None) = (&self.target, self.stopping_since)
            && self.next_look.is_some_and(|due| due <= Instant::now())
        {
            target.look_for_blocker();
            self.next_look = Some(Instant::now() + LOOK_EVERY);
        }
    }

    fn stop(&mut self) {
        if self.stopping_since.is_none() {
            self.stopping_since = Some(Instant::now());
            if let Some(target) = &self.target {
                target.cancel();
            }
        }
    }

    fn cause(&self) -> String {
        match self.limit {
            Some((_, limit)) if !self.cancelled => {
                format!("the database did not answer within {} s", limit.as_secs_f64())
            }
            _ => "the call was cancelled".to_owned(),
        }
    }

    fn reason(&self) -> Error {
        if self.committing {
            return Error::outcome_unknown(&self.cause());
        }
        Error::new(Kind::Timeout, format!("Stopped, and nothing was committed: {}", self.cause()))
            .hint("Narrow the statement, or raise PG_STATEMENT_TIMEOUT. The next call gets a new connection.")
    }

    /// The server has answered no attempt to stop the statement, so we cannot say that it has stopped.
    fn reason_for_giving_up(&self) -> Error {
        let Some(pid) = self.target.as_ref().and_then(|target| target.pid()) else { return self.reason() };
        let cause = format!("{}, and the statement may still be running as pid {pid}", self.cause());
        if self.committing {
            return Error::outcome_unknown(&cause);
        }
        Error::new(Kind::Timeout, format!("Gave up, and nothing was committed: {cause}"))
            .hint("It may still hold locks. Look for that pid with pg_diagnose before running it again.")
    }
}
