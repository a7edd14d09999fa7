//! The requests that wait and the one that runs, and what is due for them. It takes no lock and writes nothing.

use super::request::Request;
use crate::watch::Watch;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The reader waits when it is this far ahead, which bounds memory for a request file of any length.
const MAX_QUEUED_JOBS: usize = 512;
const MAX_QUEUED_BYTES: usize = 4 << 20;
const PING_OVERTAKES_AFTER: Duration = Duration::from_millis(500);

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

#[derive(Default)]
pub struct State {
    pub queue: VecDeque<Job>,
    pub queued_bytes: usize,
    pub reader_waits: bool,
    pub running: Option<Running>,
    /// Counts workers. One that was given up finds that the number has moved on.
    pub worker: u64,
    pub jobs_started: u64,
    pub supervisor_sleeps: bool,
    pub questions_asked: u64,
    pub batch: Vec<Value>,
    /// Requests that stay open until the input ends, with the replies that close them.
    pub parked: Vec<Value>,
    pub input_ended: bool,
    pub drained: bool,
    pub stop_status: Option<u8>,
}

pub struct Running {
    pub request: Arc<Request>,
    pub watch: Arc<Watch>,
    pub since: Instant,
    pub batched: bool,
    pub phase: Phase,
    pub answer: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Working,
    Replying,
    Tidying,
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

impl State {
    /// With `fraction` 2, whether it is at least half full.
    pub fn is_full(&self, fraction: usize) -> bool {
        self.queue.len() >= MAX_QUEUED_JOBS / fraction || self.queued_bytes >= MAX_QUEUED_BYTES / fraction
    }

    pub fn remove_queued(&mut self, is_wanted: impl Fn(&Job) -> bool) -> VecDeque<Job> {
        let removed: VecDeque<Job>;
        (removed, self.queue) = std::mem::take(&mut self.queue).into_iter().partition(is_wanted);
        self.queued_bytes -= removed.iter().map(|job| job.bytes).sum::<usize>();
        removed
    }

    /// Gives the reply back if it is to be sent now.
    pub fn route(&mut self, reply: Value, batched: bool) -> Option<Value> {
        if batched {
            self.batch.push(reply);
            return None;
        }
        Some(reply)
    }

    pub fn overdue(&mut self) -> Option<Duty> {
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
        let pong = |job: Job| if let Work::Request(ping) = job.work { Some(ping.result(json!({}))) } else { None };
        (!pings.is_empty()).then(|| Duty::Send(pings.into_iter().filter_map(pong).collect()))
    }

    /// The id of our latest request to the client.
    pub fn question_id(&self) -> String {
        format!("question-{}", self.questions_asked)
    }
}
