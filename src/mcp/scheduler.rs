//! Hands work between the reader, the worker and the supervisor, and owns the output that they share.
//!
//! A write blocks if the client is not reading, so no thread writes while it holds the lock on the state.

use super::progress::ProgressNotifier;
use super::queue::{Job, JobKind, QueueState, RequestStage, RunningRequest, SupervisorAction};
use super::request::Request;
use crate::lock::lock;
use crate::watch::{TICK, Watch};
use serde_json::Value;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// 128 + SIGPIPE, as a shell reports a process that lost its reader.
const CLOSED_OUTPUT_STATUS: u8 = 141;

pub struct Scheduler {
    state: Mutex<QueueState>,
    /// Each thread has its own condition variable, so that a request wakes only the worker.
    wake_reader: Condvar,
    pub(super) wake_worker: Condvar,
    wake_supervisor: Condvar,
    output: Mutex<Box<dyn Write + Send>>,
}

impl Scheduler {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        Self {
            state: Mutex::default(),
            wake_reader: Condvar::new(),
            wake_worker: Condvar::new(),
            wake_supervisor: Condvar::new(),
            output: Mutex::new(output),
        }
    }

    /// Adds a job to the queue, first waiting for room if the queue is full.
    pub fn push(&self, job: Job) {
        let mut state = self.state();
        if state.is_full() {
            state.reader_waits = true;
            // A worker that waits for an answer from the client must learn that none will be read.
            self.wake_worker.notify_all();
            // Waiting until it is half empty spares a wake-up for every line.
            state = self
                .wake_reader
                .wait_while(state, |state| state.is_at_least_half_full())
                .unwrap_or_else(PoisonError::into_inner);
            state.reader_waits = false;
        }
        state.queued_bytes += job.bytes;
        state.queue.push_back(job);
        drop(state);
        self.wake_worker.notify_all();
    }

    pub fn end_input(&self) {
        self.state().input_ended = true;
        self.wake_worker.notify_all();
    }

    /// Cancels the request with this id, whether it is queued, running or being kept open.
    pub fn cancel(&self, id: &Value) {
        let mut state = self.state();
        state.remove_queued(|job| matches!(&job.kind, JobKind::Request(request) if request.is_cancelled_by(id)));
        state.final_replies.retain(|reply| reply["id"] != *id);
        if let Some(running) = state.unanswered_request()
            && running.request.is_cancelled_by(id)
        {
            running.watch.cancel();
        }
        self.wake_worker.notify_all();
    }

    /// Passes the client's response to the worker, if it answers our latest question.
    pub fn deliver_answer(&self, message: Value) {
        let mut state = self.state();
        if message["id"] != state.question_id() {
            return;
        }
        if let Some(running) = &mut state.running {
            running.answer = Some(message);
        }
        self.wake_worker.notify_all();
    }

    /// Cancels the running request and drops the queued ones. If no request loses its reply, the exit status is 0.
    pub fn stop(&self, status: u8) {
        let mut state = self.state();
        let mut loses_a_reply = !state.queue.is_empty();
        if let Some(running) = state.unanswered_request() {
            running.watch.cancel();
            loses_a_reply = true;
        }
        state.stop_status.get_or_insert(if loses_a_reply { status } else { 0 });
        self.wake_worker.notify_all();
        self.wake_supervisor.notify_one();
    }

    /// Marks the worker's last request as done, and waits for the next. None tells the worker to end.
    pub fn next_request(&self, worker: u64) -> Option<(Arc<Request>, Arc<Watch>)> {
        loop {
            let mut state = self.state();
            if state.worker != worker {
                return None;
            }
            state.running = None;
            state = self
                .wake_worker
                .wait_while(state, |state| state.is_awaiting_input())
                .unwrap_or_else(PoisonError::into_inner);
            let Some(job) = self.pop(&mut state) else {
                self.finish(state);
                return None;
            };
            let reply = match job.kind {
                JobKind::Request(request) => {
                    let watch = self.start(&mut state, request.clone(), job.batched);
                    return Some((request, watch));
                }
                JobKind::Reply(reply) => state.add_to_batch_or_return(reply, job.batched),
                JobKind::EndBatch => state.finish_batch(),
            };
            drop(state);
            if let Some(reply) = reply {
                self.send(&reply);
            }
        }
    }

    /// Like `next_request`, but None unless a tool call is next, and comes within `patience`. Then nothing changes.
    pub fn next_call_within(&self, worker: u64, patience: Duration) -> Option<(Arc<Request>, Arc<Watch>)> {
        let waited = self.wake_worker.wait_timeout_while(self.state(), patience, |state| state.is_awaiting_input());
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let request = match &state.queue.front()?.kind {
            JobKind::Request(request) if request.method == "tools/call" && state.worker == worker => request.clone(),
            _ => return None,
        };
        let batched = self.pop(&mut state)?.batched;
        Some((request.clone(), self.start(&mut state, request, batched)))
    }

    /// None once the server has been told to stop.
    fn pop(&self, state: &mut QueueState) -> Option<Job> {
        let job = state.queue.pop_front().filter(|_| state.stop_status.is_none())?;
        state.queued_bytes -= job.bytes;
        if state.reader_waits && !state.is_at_least_half_full() {
            self.wake_reader.notify_one();
        }
        Some(job)
    }

    /// Waits until the supervisor has something to do. It checks on each tick, and sleeps while no requests come.
    pub fn next_supervisor_action(&self) -> SupervisorAction {
        let mut state = self.state();
        loop {
            if state.worker_finished {
                return SupervisorAction::Exit(state.stop_status.unwrap_or(0));
            }
            if let Some(action) = state.due_action() {
                return action;
            }
            let started_before = state.jobs_started;
            state = self.wake_supervisor.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
            if state.running.is_none() && state.jobs_started == started_before && !state.worker_finished {
                state.supervisor_sleeps = true;
                state = self.wake_supervisor.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    pub fn send(&self, message: &Value) {
        let mut line = serde_json::to_vec(message).expect("a Value always serializes");
        line.push(b'\n');
        self.write(&line);
    }

    /// Sends a space, which JSON allows before a message, if the input has ended during a call that is `slow`.
    pub fn probe_output(&self, slow: Duration) {
        let state = self.state();
        if state.input_ended && state.unanswered_request().is_some_and(|running| running.since.elapsed() >= slow) {
            drop(state);
            self.write(b" ");
        }
    }

    fn write(&self, bytes: &[u8]) {
        let mut output = lock(&self.output);
        if output.write_all(bytes).and_then(|()| output.flush()).is_err() {
            drop(output);
            // This message is lost, so the status is set here: `stop` might find nothing unanswered and choose 0.
            self.state().stop_status.get_or_insert(CLOSED_OUTPUT_STATUS);
            self.stop(CLOSED_OUTPUT_STATUS);
        }
    }

    /// Answers the requests that were kept open, and lets the supervisor exit.
    fn finish(&self, mut state: MutexGuard<'_, QueueState>) {
        let replies = std::mem::take(&mut state.final_replies);
        drop(state);
        for reply in &replies {
            self.send(reply);
        }
        self.state().worker_finished = true;
        self.wake_supervisor.notify_one();
    }

    fn start(&self, state: &mut QueueState, request: Arc<Request>, batched: bool) -> Arc<Watch> {
        let watch = Arc::new(Watch::default());
        state.running = Some(RunningRequest {
            progress: Arc::new(ProgressNotifier::of(&request)),
            has_asked_for_phase: false,
            request,
            watch: watch.clone(),
            since: Instant::now(),
            batched,
            stage: RequestStage::Working,
            answer: None,
        });
        state.jobs_started += 1;
        if state.supervisor_sleeps {
            state.supervisor_sleeps = false;
            self.wake_supervisor.notify_one();
        }
        watch
    }

    pub(super) fn state(&self) -> MutexGuard<'_, QueueState> {
        lock(&self.state)
    }
}
