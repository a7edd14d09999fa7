//! A handler's link to the client, for one request.

use super::desk::Desk;
use super::queue::{Phase, State};
use crate::watch::Watch;
use serde_json::{Value, json};
use std::sync::{Arc, MutexGuard, PoisonError};

const MAX_PARKED: usize = 64;

pub struct Exchange<'a> {
    desk: &'a Desk,
    worker: u64,
    pub watch: Arc<Watch>,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(desk: &'a Desk, worker: u64, watch: Arc<Watch>) -> Self {
        Self { desk, worker, watch }
    }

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
        let id = state.question_id();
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
        let mut state =
            self.desk.for_worker.wait_while(self.desk.state(), may_come).unwrap_or_else(PoisonError::into_inner);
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
