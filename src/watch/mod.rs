//! What the worker running a call shares with the thread that may have to stop it.
//!
//! The driver has no deadline of its own, so stopping escalates: cancel the statement, end its backend,
//! and at last give up on the worker. One lock decides between stopping and committing, so a call that
//! was reported as stopped can never commit afterwards.

mod blocking_clock;
mod state;

use crate::error::{Error, Result};
use crate::lock::lock;
use blocking_clock::BlockingClock;
use state::{Commit, WatchState};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

/// Lets the server's own `statement_timeout` fire first, which keeps the connection.
const SERVER_GRACE: Duration = Duration::from_millis(750);
/// How often whoever supervises a call should `enforce`.
pub const TICK: Duration = Duration::from_millis(50);
const TERMINATE_AFTER: Duration = Duration::from_millis(400);
pub const ABANDON_AFTER: Duration = Duration::from_millis(1500);

/// Deep plans are walked recursively. Only the part that is used costs memory.
const WORKER_STACK_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Watch(Mutex<WatchState>);

/// Ways to observe and stop what a connection is running. No method blocks: each `look_for_…` starts a query on
/// another connection, and the method after it returns the latest answer.
pub trait Interrupt: Send + Sync {
    fn cancel(&self);
    fn terminate(&self);
    fn look_for_blocker(&self);
    /// A sentence on the lock that a recent look saw it waiting for.
    fn blocker(&self) -> Option<String>;
    fn look_for_phase(&self);
    /// How far its command had got at the last look, if the server says.
    fn phase(&self) -> Option<String>;
    fn look_for_blocking(&self);
    /// When the last look began, and how the backend was then keeping others from a table, if it was.
    fn blocking(&self) -> Option<(Instant, Option<String>)>;
    fn pid(&self) -> Option<u32>;
}

/// Starts a thread for tool calls. Nobody waits for it, so it can be given up.
pub fn spawn_worker(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn(work).expect("cannot start a thread");
}

impl Watch {
    /// A watch for another connection of the same call, which only reads. It is cancelled and enforced with this one.
    pub fn branch(&self) -> Arc<Self> {
        let (branch, mut state) = (Arc::new(Self::default()), self.state());
        if state.cancelled {
            branch.cancel();
        }
        state.branches.push(Arc::downgrade(&branch));
        branch
    }

    /// Names the connection that the call is using, if any.
    pub fn stop_through(&self, target: Option<Arc<dyn Interrupt>>) {
        let mut state = self.state();
        state.target = target;
        if let Some(clock) = &mut state.blocking_clock {
            clock.restart();
        }
    }

    /// Stops the call once it has blocked a table for a second. With `is_presumed`, it counts as blocking until a look
    /// at its locks shows otherwise.
    pub fn limit_blocking(&self, is_presumed: bool) {
        self.state().blocking_clock = Some(BlockingClock::new(is_presumed));
    }

    /// How the call was blocking a table, if that and nothing else has stopped it.
    pub fn stopped_for_blocking(&self) -> Option<String> {
        let state = self.state();
        state.blocking_clock.as_ref().filter(|_| !state.cancelled)?.stopped_for.clone()
    }

    /// Lifts that limit, and lets a call that it stopped take further steps. It must have released its connection.
    pub fn end_blocking_limit(&self) {
        let mut state = self.state();
        if state.blocking_clock.take().is_some_and(|clock| clock.stopped_for.is_some()) && !state.cancelled {
            state.stopping = None;
        }
    }

    /// Says how soon the server may cut short a wait for a lock, in the steps to come.
    pub fn expect_waits_up_to(&self, limit: Option<Duration>) {
        self.state().blocker_search.wait_limit = limit;
    }

    pub fn blocker(&self) -> Option<String> {
        self.state().target.as_ref()?.blocker()
    }

    /// If the call's worker is given up, `callback` gets the call's error, and whether the call was cancelled.
    pub fn when_given_up(&self, callback: impl FnOnce(&Error, bool) + Send + 'static) {
        self.state().on_given_up = Some(Box::new(callback));
    }

    /// Turns on progress notifications. `with_phase` adds the command's phase, which takes a second connection to read.
    pub fn report_long_steps(&self, with_phase: bool) {
        self.state().reports_phase = Some(with_phase);
    }

    pub fn look_for_phase(&self) {
        let state = self.state();
        if let (Some(target), Some(true)) = (&state.target, state.reports_phase) {
            target.look_for_phase();
        }
    }

    /// The running step's phase, which may be empty. None if no progress notification should be sent.
    pub fn activity(&self) -> Option<String> {
        let state = self.state();
        let is_running = state.reports_phase.is_some() && state.stopping.is_none() && !state.cancelled;
        state.target.as_ref().filter(|_| is_running).map(|target| target.phase().unwrap_or_default())
    }

    /// A call that commits in parts calls this before the first part and after each, with a `summary` of what it has
    /// committed. From now on a cancellation waits for a COMMIT to end, so that its outcome is known.
    pub fn between_commits(&self, summary: String) {
        let mut state = self.state();
        (state.commit, state.committed_so_far) = (None, Some(summary));
        if state.cancelled {
            state.stop();
        }
    }

    /// Lets `clean_up` take steps although the call was stopped. Only their time limits stop them.
    pub fn despite_stop<T>(&self, clean_up: impl FnOnce() -> T) -> T {
        let mut state = self.state();
        (state.stopping, state.limit, state.is_cleaning_up) = (None, None, true);
        drop(state);
        let outcome = clean_up();
        let mut state = self.state();
        state.is_cleaning_up = false;
        if state.cancelled {
            state.stop();
        }
        outcome
    }

    /// Starts the clock for one step, unless the call has been stopped.
    pub fn step(&self, limit: Option<Duration>) -> Result<()> {
        self.state().step(limit)
    }

    /// Gives a limit to the step that is under way.
    pub fn limit_step(&self, limit: Option<Duration>) {
        let mut state = self.state();
        state.limit = state.step_started.zip(limit);
    }

    /// How long ago the last step began.
    pub fn step_time(&self) -> Duration {
        self.state().step_started.map(|started| started.elapsed()).unwrap_or_default()
    }

    /// Like `step`, for a COMMIT. If the call is stopped after this, its outcome is unknown.
    pub fn point_of_no_return(&self, limit: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.step(limit)?;
        state.commit = Some(Commit::Brief);
        Ok(())
    }

    /// Like `point_of_no_return`, for a statement that commits as it goes, and may run for long.
    pub fn long_point_of_no_return(&self, limit: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.step(limit)?;
        state.commit = Some(Commit::WithinLongStatement);
        Ok(())
    }

    /// Stops the clock until the next step.
    pub fn pause(&self) {
        let mut state = self.state();
        (state.limit, state.blocker_search.next_look) = (None, None);
    }

    /// Why the call was stopped, if it was.
    pub fn stopped(&self) -> Option<Error> {
        let state = self.state();
        state.stopping.is_some().then(|| state.reason())
    }

    pub fn cancel(&self) {
        let mut state = self.state();
        state.cancelled = true;
        for branch in state.branches.iter().filter_map(Weak::upgrade) {
            branch.cancel();
        }
        if !(state.is_cleaning_up || state.is_committing_a_part()) {
            state.stop();
        }
    }

    /// Stops the running statement for a reason of the worker's own, so the call is still answered.
    pub fn interrupt(&self) {
        self.state().stop();
    }

    pub fn may_have_committed(&self) -> bool {
        self.state().commit.is_some()
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().cancelled
    }

    /// Cancels an overdue statement, and later ends its backend. Returns an error once the worker must be given up.
    pub fn enforce(&self) -> Option<Error> {
        let mut state = self.state();
        if state.limit.is_some_and(|(since, limit)| since.elapsed() > limit + SERVER_GRACE) {
            state.stop();
        }
        state.look_for_blocker_if_due();
        state.stop_if_blocking();
        let branch_error = state.branches.iter().find_map(|branch| branch.upgrade()?.enforce());
        if branch_error.is_some() {
            state.stop();
        }
        let stopping = state.stopping.as_mut()?;
        let stopping_for = stopping.since.elapsed();
        if stopping_for > TERMINATE_AFTER && !stopping.has_terminated_backend {
            stopping.has_terminated_backend = true;
            if let Some(target) = &state.target {
                target.terminate();
            }
        }
        if stopping_for <= ABANDON_AFTER && branch_error.is_none() {
            return None;
        }
        let reason = branch_error.unwrap_or_else(|| state.reason_for_giving_up());
        if let Some(callback) = state.on_given_up.take() {
            callback(&reason, state.cancelled);
        }
        Some(reason)
    }

    fn state(&self) -> MutexGuard<'_, WatchState> {
        lock(&self.0)
    }
}
