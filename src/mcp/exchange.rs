//! A handler's link to the client, for one request.

use super::progress::ProgressNotifier;
use super::queue::{QueueState, RequestStage};
use super::request::notification;
use super::scheduler::Scheduler;
use crate::watch::Watch;
use serde_json::{Value, json};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

const MAX_FINAL_REPLIES: usize = 64;

pub struct Exchange<'a> {
    scheduler: &'a Scheduler,
    worker: u64,
    pub watch: Arc<Watch>,
    progress: Option<Arc<ProgressNotifier>>,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, worker: u64, watch: Arc<Watch>) -> Self {
        let progress = scheduler.state().running.as_ref().map(|running| running.progress.clone());
        Self { scheduler, worker, watch, progress }
    }

    /// Sends nothing for a request that was cancelled, or that the supervisor has answered already.
    pub fn reply(&self, reply: Value) {
        let Some((mut state, batched)) = self.change_stage(RequestStage::Working, RequestStage::Replying) else {
            return;
        };
        let reply = if self.watch.is_cancelled() { None } else { state.add_to_batch_or_return(reply, batched) };
        drop(state);
        if let Some(progress) = &self.progress {
            progress.end();
        }
        if let Some(reply) = reply {
            self.scheduler.send(&reply);
        }
        self.change_stage(RequestStage::Replying, RequestStage::CleaningUp);
    }

    /// Keeps the request open until the input ends. If too many are open already, it is answered at once.
    pub fn reply_at_end_of_input(&self, reply: Value) {
        let mut state = self.scheduler.state();
        if state.final_replies.len() >= MAX_FINAL_REPLIES {
            drop(state);
            self.reply(reply);
        } else if !self.watch.is_cancelled() {
            state.final_replies.push(reply);
        }
    }

    pub fn report_progress(&self, number: Option<u64>, message: Option<&str>) {
        if let Some(progress) = self.progress.as_ref().filter(|_| self.watch.stopped().is_none()) {
            progress.send(self.scheduler, number, message);
        }
    }

    pub fn notify(&self, message: &Value) {
        if self.watch.stopped().is_none() {
            self.scheduler.send(message);
        }
    }

    /// Sends a request of our own and waits for its response. It is None if none can arrive within `patience`.
    pub fn ask(&self, method: &str, params: Value, patience: Duration) -> Option<Value> {
        let mut state = self.scheduler.state();
        state.questions_asked += 1;
        let id = state.question_id();
        // A late response to a question that was given up must not answer this one.
        if let Some(running) = &mut state.running {
            running.answer = None;
        }
        drop(state);
        if self.watch.stopped().is_some() {
            return None;
        }
        self.scheduler.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let (mut state, wait) = self
            .scheduler
            .wake_worker
            .wait_timeout_while(self.scheduler.state(), patience, |state| self.answer_may_still_come(state))
            .unwrap_or_else(PoisonError::into_inner);
        let answer = state.running.as_mut().and_then(|running| running.answer.take());
        drop(state);
        // Otherwise the person would go on looking at a question whose answer changes nothing.
        if answer.is_none() && (wait.timed_out() || self.watch.stopped().is_some()) {
            self.scheduler.send(&notification("notifications/cancelled", json!({"requestId": id})));
        }
        answer
    }

    fn answer_may_still_come(&self, state: &QueueState) -> bool {
        let is_unanswered = state.running.as_ref().is_some_and(|running| running.answer.is_none());
        // A reader that waits for room in the queue will never get to the answer.
        let reader_is_blocked = state.reader_waits && state.is_at_least_half_full();
        is_unanswered && !state.input_ended && !reader_is_blocked && self.watch.stopped().is_none()
    }

    /// Returns the locked state and whether the request is batched.
    /// It is None, and nothing changes, if this worker was replaced or the request is not at the stage `from`.
    fn change_stage(&self, from: RequestStage, to: RequestStage) -> Option<(MutexGuard<'_, QueueState>, bool)> {
        let mut state = self.scheduler.state();
        if state.worker != self.worker {
            return None;
        }
        let running = state.running.as_mut().filter(|running| running.stage == from)?;
        running.stage = to;
        let batched = running.batched;
        Some((state, batched))
    }
}
