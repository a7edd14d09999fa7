//! What the reader, the worker and the supervisor share: the queue, the running request and the output.
//!
//! Writing can block on a client that does not read, so nothing writes while it holds the state.

use super::queue::{Duty, Job, Phase, Running, State, Work};
use super::request::Request;
use crate::lock::lock;
use crate::watch::{TICK, Watch};
use serde_json::Value;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

const CLOSED_OUTPUT_STATUS: u8 = 141;

pub struct Desk {
    state: Mutex<State>,
    /// One for each thread that waits, so that a request wakes only the worker.
    for_reader: Condvar,
    pub(super) for_worker: Condvar,
    for_supervisor: Condvar,
    output: Mutex<Box<dyn Write + Send>>,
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
            state = self.for_reader.wait_while(state, |state| state.is_full(2)).unwrap_or_else(PoisonError::into_inner);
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
        if let Some(running) =
            state.running.as_ref().filter(|running| running.phase == Phase::Working && is_meant(&running.request))
        {
            running.watch.cancel();
        }
        self.for_worker.notify_all();
    }

    pub fn take_answer(&self, message: Value) {
        let mut state = self.state();
        if message["id"] == state.question_id() {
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
    pub fn next_request(&self, worker: u64) -> Option<(Arc<Request>, Arc<Watch>)> {
        loop {
            let mut state = self.state();
            if state.worker != worker {
                return None;
            }
            state.running = None;
            let is_idle =
                |state: &mut State| state.queue.is_empty() && !state.input_ended && state.stop_status.is_none();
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
        let mut output = lock(&self.output);
        if output.write_all(&line).and_then(|()| output.flush()).is_err() {
            drop(output);
            self.state().stop_status.get_or_insert(CLOSED_OUTPUT_STATUS);
            self.stop(CLOSED_OUTPUT_STATUS);
        }
    }

    fn start(&self, state: &mut State, request: Arc<Request>, batched: bool) -> Arc<Watch> {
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
        watch
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
