//! What a `Watch` knows under its lock, and the errors that describe a stopped call.

use super::blocking_clock::BlockingClock;
use super::{Interrupt, Watch};
use crate::error::{Error, Kind, Result};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// Looking for a blocker takes a connection, so it starts only this long before a wait could time out.
const LOOK_AHEAD: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct WatchState {
    /// The connection that the call is using.
    pub target: Option<Arc<dyn Interrupt>>,
    pub branches: Vec<Weak<Watch>>,
    pub step_started: Option<Instant>,
    /// When the current step began, and how long it may take.
    pub limit: Option<(Instant, Duration)>,
    pub cancelled: bool,
    pub stopping: Option<Stopping>,
    pub is_cleaning_up: bool,
    pub on_given_up: Option<GivenUpCallback>,
    /// Set once a commit may have reached the server.
    pub commit: Option<Commit>,
    /// Set for a call that commits in parts: a sentence on those that it has committed.
    pub committed_so_far: Option<String>,
    pub blocker_search: BlockerSearch,
    pub blocking_clock: Option<BlockingClock>,
    /// Set if the client gets progress notifications, and true if they name the command's phase.
    pub reports_phase: Option<bool>,
}

/// The statement has been sent a cancellation.
pub struct Stopping {
    pub since: Instant,
    pub has_terminated_backend: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Commit {
    /// A COMMIT statement, which is quick enough to wait for.
    Brief,
    /// A statement that commits as it goes, such as CREATE INDEX CONCURRENTLY.
    WithinLongStatement,
}

/// When to ask who holds the lock that the call may be waiting for. After the wait has timed out, it is too late.
#[derive(Default)]
pub struct BlockerSearch {
    /// How soon the server may cut short a wait for a lock.
    pub wait_limit: Option<Duration>,
    pub next_look: Option<Instant>,
}

type GivenUpCallback = Box<dyn FnOnce(&Error, bool) + Send>;

impl WatchState {
    pub fn step(&mut self, limit: Option<Duration>) -> Result<()> {
        if self.stopping.is_some() {
            return Err(self.reason());
        }
        self.step_started = Some(Instant::now());
        self.limit = limit.map(|limit| (Instant::now(), limit));
        let search = &mut self.blocker_search;
        search.next_look = search.wait_limit.map(|limit| Instant::now() + (limit - LOOK_AHEAD.min(limit / 2)));
        Ok(())
    }

    pub fn is_committing_a_part(&self) -> bool {
        self.commit == Some(Commit::Brief) && self.committed_so_far.is_some()
    }

    /// An error for a call that was stopped outside any COMMIT.
    fn timeout(&self, what: &str, cause: &str) -> Error {
        let message = match self.committed_so_far.as_deref() {
            None | Some("") => format!("{what}, and nothing was committed: {cause}"),
            Some(summary) => format!("{what}: {cause}. {summary}"),
        };
        Error::new(Kind::Timeout, message)
    }

    pub fn look_for_blocker_if_due(&mut self) {
        if let (Some(target), None) = (&self.target, &self.stopping)
            && self.blocker_search.next_look.is_some_and(|due| due <= Instant::now())
        {
            target.look_for_blocker();
            self.blocker_search.next_look = Some(Instant::now() + LOOK_EVERY);
        }
    }

    pub fn stop_if_blocking(&mut self) {
        if let (Some(clock), Some(target), None) = (&mut self.blocking_clock, &self.target, &self.stopping)
            && clock.has_run_out(target.as_ref())
        {
            self.stop();
        }
    }

    pub fn stop(&mut self) {
        if self.stopping.is_none() {
            self.stopping = Some(Stopping { since: Instant::now(), has_terminated_backend: false });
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

    pub fn reason(&self) -> Error {
        if self.commit.is_some() {
            return Error::outcome_unknown(&self.cause());
        }
        let more_time = if self.reports_phase.is_some() { "pass timeout" } else { "raise PG_STATEMENT_TIMEOUT" };
        self.timeout("Stopped", &self.cause())
            .hint(format!("Narrow the statement, or {more_time}. The next call gets a new connection."))
    }

    /// The server has answered no attempt to stop the statement, so we cannot say that it has stopped.
    pub fn reason_for_giving_up(&self) -> Error {
        let Some(pid) = self.target.as_ref().and_then(|target| target.pid()) else { return self.reason() };
        let cause = format!("{}, and the statement may still be running as pid {pid}", self.cause());
        if self.commit.is_some() {
            return Error::outcome_unknown(&cause);
        }
        self.timeout("Gave up", &cause)
            .hint("It may still hold locks. Look for that pid with pg_diagnose before running it again.")
    }
}
