//! What the reader, the worker and the supervisor share: the queue, the running request and the output.
//!
//! Writing can block on a client that does not read, so nothing writes while it holds the state.

use super::request::Request;
use crate::watch::{TICK, Watch};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The reader waits when it is this far ahead, which bounds memory for a request file of any length.
const MAX_QUEUED_JOBS: usize = 512;
const MAX_QUEUED_BYTES: usize = 4 << 20;
const PING_OVERTAKES_AFTER: Duration = Duration::from_millis(500);
const MAX_PARKED: usize = 64;
const CLOSED_OUTPUT_STATUS: u8 = 141;

pub struct Job {
    pub work: Work,
    pub bytes: usize,
    pub batched: bool,
}

pub enum Work {
    Request(Arc<Request>),
    /// The error for a bad line, which keeps its place among the replies.
    Reply(Value),
    EndBatch,
}

pub struct Desk {
    state: Mutex<State>,
    /// One for each thread that waits, so that a request wakes only the worker.
    for_reader: Condvar,
    for_worker: Condvar,
    for_supervisor: Condvar,
    output: Mutex<Box<dyn Write + Send>>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Job>,
    queued_bytes: usize,
    reader_waits: bool,
    running: Option<Running>,
    /// Counts workers. One that was given up finds that the number has moved on.
    worker: u64,
    jobs_started: u64,
    supervisor_sleeps: bool,
    questions_asked: u64,
    batch: Vec<Value>,
    /// Requests that stay open until the input ends, with the replies that close them.
    parked: Vec<Value>,
    input_ended: bool,
    drained: bool,
    stop_status: Option<u8>,
}

struct Running {
    request: Arc<Request>,
    watch: Arc<Watch>,
    since: Instant,
    batched: bool,
    phase: Phase,
    answer: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    Replying,
    Tidying,
}

/// A handler's link to the client, for one request.
pub struct Exchange<'a> {
    desk: &'a Desk,
    worker: u64,
    pub watch: Arc<Watch>,
}

/// What the supervisor has to do next.
pub enum Duty {
    Send(Vec<Value>),
    /// The old worker is stuck. Its request may still need this reply, before the new one starts.
    Replace {
        worker: u64,
        reply: Option<Value>,
    },
    Exit(u8),
}

impl Desk {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        let condition = Condvar::new;
        Self {
            state: Mutex::default(),
            for_reader: condition(),
            for_worker: condition(),
            for_supervisor: condition(),
            output: Mutex::new(output),
        }
    }

    pub fn push(&self, job: Job) {
        let mut state = self.state();
        if state.is_full(1) {
            state.reader_waits = true;
            self.for_worker.notify_all();
            // Waiting until it is half empty spares a wake-up for every line.
            state = self
                .for_reader
                .wait_while(state, |state| state.is_full(2))
                .unwrap_or_else(PoisonError::into_inner);
            state.reader_waits = false;
        }
        state.queued_bytes += job.bytes;
        state.queue.push_back(job);
        drop(state);
        self.for_worker.notify_all();
    }

    pub fn end_input(&self) {
        self.state().input_ended = true;
        self.for_worker.notify_all();
    }

    pub fn cancel(&self, id: &Value) {
        let is_meant = |request: &Request| request.id == *id && request.method != "initialize";
        let mut state = self.state();
        state.remove_queued(|job| matches!(&job.work, Work::Request(request) if is_meant(request)));
        state.parked.retain(|reply| reply["id"] != *id);
        if let Some(running) = state
            .running
            .as_ref()
            .filter(|running| running.phase == Phase::Working && is_meant(&running.request))
        {
            running.watch.cancel();
        }
        self.for_worker.notify_all();
    }

    pub fn take_answer(&self, message: Value) {
        let mut state = self.state();
        if message["id"] == question_id(state.questions_asked) {
            state.running.iter_mut().for_each(|running| running.answer = Some(message.clone()));
            self.for_worker.notify_all();
        }
    }

    /// Cancels what is running and drops the rest. The status is 0 if that cost no request its reply.
    pub fn stop(&self, status: u8) {
        let mut state = self.state();
        let working = state.running.as_ref().filter(|running| running.phase == Phase::Working);
        working.iter().for_each(|running| running.watch.cancel());
        let status = if working.is_some() || !state.queue.is_empty() { status } else { 0 };
        state.stop_status.get_or_insert(status);
        self.for_worker.notify_all();
        self.for_supervisor.notify_one();
    }

    /// The worker's turn: ends its last job and waits for a request. None when it has no more to do.
    pub fn next_request(&self, worker: u64) -> Option<(Arc<Request>, Exchange<'_>)> {
        loop {
            let mut state = self.state();
            if state.worker != worker {
                return None;
            }
            state.running = None;
            let is_idle = |state: &mut State| {
                state.queue.is_empty() && !state.input_ended && state.stop_status.is_none()
            };
            state = self.for_worker.wait_while(state, is_idle).unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.queue.pop_front().filter(|_| state.stop_status.is_none()) else {
                let parked = std::mem::take(&mut state.parked);
                drop(state);
                parked.iter().for_each(|reply| self.send(reply));
                self.state().drained = true;
                self.for_supervisor.notify_one();
                return None;
            };
            state.queued_bytes -= job.bytes;
            if state.reader_waits && !state.is_full(2) {
                self.for_reader.notify_one();
            }
            let ready = match job.work {
                Work::Request(request) => {
                    return Some((request.clone(), self.start(&mut state, request, job.batched)));
                }
                Work::Reply(reply) => state.route(reply, job.batched),
                Work::EndBatch => (!state.batch.is_empty()).then(|| std::mem::take(&mut state.batch).into()),
            };
            drop(state);
            ready.iter().for_each(|reply| self.send(reply));
        }
    }

    /// The supervisor's turn. It ticks while requests come, and sleeps once they stop.
    pub fn next_duty(&self) -> Duty {
        let mut state = self.state();
        loop {
            if state.drained {
                return Duty::Exit(state.stop_status.unwrap_or(0));
            }
            if let Some(duty) = state.overdue() {
                self.for_reader.notify_one();
                return duty;
            }
            let seen = state.jobs_started;
            state = self.for_supervisor.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
            if state.running.is_none() && state.jobs_started == seen && !state.drained {
                state.supervisor_sleeps = true;
                state = self.for_supervisor.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    pub fn send(&self, message: &Value) {
        let mut line = serde_json::to_vec(message).expect("a Value always serializes");
        line.push(b'\n');
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if output.write_all(&line).and_then(|()| output.flush()).is_err() {
            drop(output);
            self.state().stop_status.get_or_insert(CLOSED_OUTPUT_STATUS);
            self.stop(CLOSED_OUTPUT_STATUS);
        }
    }

    fn start(&self, state: &mut State, request: Arc<Request>, batched: bool) -> Exchange<'_> {
        let watch = Arc::new(Watch::default());
        state.running = Some(Running {
            request,
            watch: watch.clone(),
            since: Instant::now(),
            batched,
            phase: Phase::Working,
            answer: None,
        });
        state.jobs_started += 1;
        if std::mem::take(&mut state.supervisor_sleeps) {
            self.for_supervisor.notify_one();
        }
        Exchange { desk: self, worker: state.worker, watch }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// With `fraction` 2, whether it is at least half full.
    fn is_full(&self, fraction: usize) -> bool {
        self.queue.len() >= MAX_QUEUED_JOBS / fraction || self.queued_bytes >= MAX_QUEUED_BYTES / fraction
    }

    fn remove_queued(&mut self, is_wanted: impl Fn(&Job) -> bool) -> VecDeque<Job> {
        let removed: VecDeque<Job>;
        (removed, self.queue) = std::mem::take(&mut self.queue).into_iter().partition(is_wanted);
        self.queued_bytes -= removed.iter().map(|job| job.bytes).sum::<usize>();
        removed
    }

    /// Gives the reply back if it is to be sent now.
    fn route(&mut self, reply: Value, batched: bool) -> Option<Value> {
        if batched {
            self.batch.push(reply);
            return None;
        }
        Some(reply)
    }

    fn overdue(&mut self) -> Option<Duty> {
        let running = self.running.as_ref()?;
        // A worker that waits for the client to read is not stuck, though its transaction must still end.
        if let Some(error) = running.watch.enforce().filter(|_| running.phase != Phase::Replying) {
            let Running { request, watch, phase, batched, .. } = self.running.take()?;
            let reply = (phase == Phase::Working && !watch.is_cancelled()).then(|| request.failure(error));
            self.worker += 1;
            return Some(Duty::Replace {
                worker: self.worker,
                reply: reply.and_then(|reply| self.route(reply, batched)),
            });
        }
        if running.phase == Phase::Replying || running.since.elapsed() < PING_OVERTAKES_AFTER {
            return None;
        }
        let pings = self.remove_queued(
            |job| matches!(&job.work, Work::Request(request) if request.method == "ping" && !job.batched),
        );
        let pong =
            |job: Job| if let Work::Request(ping) = job.work { Some(ping.result(json!({}))) } else { None };
        (!pings.is_empty()).then(|| Duty::Send(pings.into_iter().filter_map(pong).collect()))
    }
}

impl Exchange<'_> {
    /// Sends nothing for a request that was cancelled, or that the supervisor has answered already.
    pub fn reply(&self, reply: Value) {
        let Some((mut state, batched)) = self.enter(Phase::Working, Phase::Replying) else { return };
        let ready = if self.watch.is_cancelled() { None } else { state.route(reply, batched) };
        drop(state);
        ready.iter().for_each(|reply| self.desk.send(reply));
        self.enter(Phase::Replying, Phase::Tidying);
    }

    /// Keeps the reply back until the input ends.
    pub fn park(&self, reply: Value) {
        let mut state = self.desk.state();
        if state.parked.len() < MAX_PARKED {
            return state.parked.extend((!self.watch.is_cancelled()).then_some(reply));
        }
        drop(state);
        self.reply(reply);
    }

    pub fn notify(&self, message: &Value) {
        if self.watch.stopped().is_none() {
            self.desk.send(message);
        }
    }

    /// Sends a request of our own and waits for its response. None if none can come any more.
    pub fn ask(&self, method: &str, params: Value) -> Option<Value> {
        let mut state = self.desk.state();
        state.questions_asked += 1;
        let id = question_id(state.questions_asked);
        drop(state);
        self.notify(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        // A reader that waits for room in the queue will never get to the answer.
        let may_come = |state: &mut State| {
            let unanswered = state.running.as_ref().is_some_and(|running| running.answer.is_none());
            unanswered
                && !state.input_ended
                && !(state.reader_waits && state.is_full(2))
                && self.watch.stopped().is_none()
        };
        let mut state = self
            .desk
            .for_worker
            .wait_while(self.desk.state(), may_come)
            .unwrap_or_else(PoisonError::into_inner);
        state.running.as_mut()?.answer.take()
    }

    /// Moves this request from one phase to the next, and says whether it is batched.
    fn enter(&self, from: Phase, to: Phase) -> Option<(MutexGuard<'_, State>, bool)> {
        let mut state = self.desk.state();
        let is_ours = state.worker == self.worker;
        let running = state.running.as_mut().filter(|running| is_ours && running.phase == from)?;
        running.phase = to;
        let batched = running.batched;
        Some((state, batched))
    }
}

fn question_id(number: u64) -> String {
    format!("question-{number}")
}
