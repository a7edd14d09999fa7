//! What the worker running a call shares with the thread that may have to stop it.
//!
//! The driver has no deadline of its own, so stopping escalates: cancel the statement, end its backend,
//! and at last give up on the worker. One lock decides between stopping and committing, so a call that
//! was reported as stopped can never commit afterwards.

mod blocking_clock;

use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use blocking_clock::BlockingClock;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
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

/// Deep plans are walked recursively. Only the part that is used costs memory.
const WORKER_STACK_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Watch(Mutex<WatchState>);

/// Ways to watch and stop what a connection is running. None blocks.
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

#[derive(Default)]
struct WatchState {
    target: Option<Arc<dyn Interrupt>>,
    step_started: Option<Instant>,
    limit: Option<(Instant, Duration)>,
    stopping_since: Option<Instant>,
    wait_limit: Option<Duration>,
    next_look: Option<Instant>,
    cancelled: bool,
    terminated: bool,
    committing: bool,
    /// What is committing is a COMMIT, and so worth waiting for.
    is_brief: bool,
    last_word: Option<LastWord>,
    blocking_clock: Option<BlockingClock>,
    /// A long step is worth a word to the client. True if the server may know its phase.
    reports_phase: Option<bool>,
    /// Set for a call that commits in parts: a sentence on those that it has committed.
    committed_so_far: Option<String>,
    is_cleaning_up: bool,
    branches: Vec<Weak<Watch>>,
}

type LastWord = Box<dyn FnOnce(&Error, bool) + Send>;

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

    /// Stops the call once it has blocked a table for a second. `is_presumed`: it does, unless a look shows otherwise.
    pub fn limit_blocking(&self, is_presumed: bool) {
        self.state().blocking_clock = Some(BlockingClock::new(is_presumed));
    }

    /// How the call was blocking a table, if that and nothing else has stopped it.
    pub fn stopped_for_blocking(&self) -> Option<String> {
        let state = self.state();
        state.blocking_clock.as_ref().filter(|_| !state.cancelled)?.stopped_for.clone()
    }

    /// A call that was stopped for blocking may take further steps. It must have given up its connection.
    pub fn end_blocking_limit(&self) {
        let mut state = self.state();
        if state.blocking_clock.take().is_some_and(|clock| clock.stopped_for.is_some()) && !state.cancelled {
            (state.stopping_since, state.terminated) = (None, false);
        }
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

    /// Has the client told that the call is still running. A phase costs a second connection.
    pub fn report_long_steps(&self, with_phase: bool) {
        self.state().reports_phase = Some(with_phase);
    }

    pub fn look_for_phase(&self) {
        let state = self.state();
        if let (Some(target), Some(true)) = (&state.target, state.reports_phase) {
            target.look_for_phase();
        }
    }

    /// For the client, while a step is running: its phase, which may be empty.
    pub fn activity(&self) -> Option<String> {
        let state = self.state();
        let is_running = state.reports_phase.is_some() && state.stopping_since.is_none() && !state.cancelled;
        state.target.as_ref().filter(|_| is_running).map(|target| target.phase().unwrap_or_default())
    }

    /// For a call that commits in parts, before the first and after each: no COMMIT is under way, and `summary` says
    /// what stands. From now on a cancellation waits for a COMMIT to end, so that its outcome is known.
    pub fn between_commits(&self, summary: String) {
        let mut state = self.state();
        (state.committing, state.committed_so_far) = (false, Some(summary));
        if state.cancelled {
            state.stop();
        }
    }

    /// Lets `clean_up` take steps although the call was stopped. Only their time limits stop them.
    pub fn despite_stop<T>(&self, clean_up: impl FnOnce() -> T) -> T {
        let mut state = self.state();
        (state.stopping_since, state.terminated, state.limit, state.is_cleaning_up) = (None, false, None, true);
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

    /// Like `step`, for one that cannot be taken back.
    pub fn point_of_no_return(&self, limit: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.step(limit)?;
        (state.committing, state.is_brief) = (true, true);
        Ok(())
    }

    /// Like `point_of_no_return`, for a statement that commits as it goes, and may run for long.
    pub fn long_point_of_no_return(&self, limit: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.step(limit)?;
        (state.committing, state.is_brief) = (true, false);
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
        state.stop_if_blocking();
        let of_branch = state.branches.iter().find_map(|branch| branch.upgrade()?.enforce());
        if of_branch.is_some() {
            state.stop();
        }
        let stopping_for = state.stopping_since?.elapsed();
        if stopping_for > TERMINATE_AFTER && !state.terminated {
            state.terminated = true;
            if let Some(target) = &state.target {
                target.terminate();
            }
        }
        if stopping_for <= ABANDON_AFTER && of_branch.is_none() {
            return None;
        }
        let reason = of_branch.unwrap_or_else(|| state.reason_for_giving_up());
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
        self.step_started = Some(Instant::now());
        self.limit = limit.map(|limit| (Instant::now(), limit));
        self.next_look = self.wait_limit.map(|limit| Instant::now() + (limit - LOOK_AHEAD.min(limit / 2)));
        Ok(())
    }

    fn is_committing_a_part(&self) -> bool {
        self.committing && self.is_brief && self.committed_so_far.is_some()
    }

    /// An error for a call that was stopped outside any COMMIT.
    fn timeout(&self, what: &str, cause: &str) -> Error {
        let message = match self.committed_so_far.as_deref() {
            None | Some("") => format!("{what}, and nothing was committed: {cause}"),
            Some(summary) => format!("{what}: {cause}. {summary}"),
        };
        Error::new(Kind::Timeout, message)
    }

    fn look_if_due(&mut self) {
        if let (Some(target), None) = (&self.target, self.stopping_since)
            && self.next_look.is_some_and(|due| due <= Instant::now())
        {
            target.look_for_blocker();
            self.next_look = Some(Instant::now() + LOOK_EVERY);
        }
    }

    fn stop_if_blocking(&mut self) {
        if let (Some(clock), Some(target), None) = (&mut self.blocking_clock, &self.target, self.stopping_since)
            && clock.has_run_out(target.as_ref())
        {
            self.stop();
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
        let more_time = if self.reports_phase.is_some() { "pass timeout" } else { "raise PG_STATEMENT_TIMEOUT" };
        self.timeout("Stopped", &self.cause())
            .hint(format!("Narrow the statement, or {more_time}. The next call gets a new connection."))
    }

    /// The server has answered no attempt to stop the statement, so we cannot say that it has stopped.
    fn reason_for_giving_up(&self) -> Error {
        let Some(pid) = self.target.as_ref().and_then(|target| target.pid()) else { return self.reason() };
        let cause = format!("{}, and the statement may still be running as pid {pid}", self.cause());
        if self.committing {
            return Error::outcome_unknown(&cause);
        }
        self.timeout("Gave up", &cause)
            .hint("It may still hold locks. Look for that pid with pg_diagnose before running it again.")
    }
}
