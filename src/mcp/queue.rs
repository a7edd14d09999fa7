//! The waiting requests and the running one. This is plain data: the scheduler does the locking and the writing.

use super::progress::ProgressNotifier;
use super::request::Request;
use crate::error::Error;
use crate::watch::Watch;
use serde_json::Value;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The reader waits when it is this far ahead, which bounds memory for a request file of any length.
const MAX_QUEUED_JOBS: usize = 512;
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// Once a request has run this long, those that need no database are answered ahead of it. A client whose pings went
/// unanswered might take us for dead.
const OVERTAKE_AFTER: Duration = Duration::from_millis(500);
/// PostgreSQL is asked for a command's phase at this share of the time between two progress notifications, so that
/// its answer arrives before the next one is due.
const ASK_FOR_PHASE_AT_SILENCE: f64 = 0.75;

pub struct Job {
    pub kind: JobKind,
    /// The size of its input text, which counts towards `MAX_QUEUED_BYTES`.
    pub bytes: usize,
    pub batched: bool,
}

pub enum JobKind {
    Request(Arc<Request>),
    /// The error for a bad line, which keeps its place among the replies.
    Reply(Value),
    /// Sends the replies that were collected for a batch.
    EndBatch,
}

#[derive(Default)]
pub struct QueueState {
    pub queue: VecDeque<Job>,
    pub queued_bytes: usize,
    pub reader_waits: bool,
    pub running: Option<RunningRequest>,
    /// The number of the current worker. A replaced worker sees that this is no longer its number, and ends.
    pub worker: u64,
    pub jobs_started: u64,
    pub supervisor_sleeps: bool,
    pub questions_asked: u64,
    /// The replies so far to the current batch.
    pub batch: Vec<Value>,
    /// The replies to requests that stay open, such as subscriptions. They are sent when the input ends.
    pub final_replies: Vec<Value>,
    pub input_ended: bool,
    pub worker_finished: bool,
    /// The exit status, once the server has been told to stop.
    pub stop_status: Option<u8>,
}

pub struct RunningRequest {
    pub request: Arc<Request>,
    pub watch: Arc<Watch>,
    pub progress: Arc<ProgressNotifier>,
    /// Whether PostgreSQL has been asked for the phase that the next progress notification will name.
    pub has_asked_for_phase: bool,
    pub since: Instant,
    pub batched: bool,
    pub stage: RequestStage,
    /// The client's response to the question that this request asked.
    pub answer: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RequestStage {
    Working,
    Replying,
    /// The reply has been sent, and the worker is resetting its connection.
    CleaningUp,
}

/// What the supervisor has to do next.
pub enum SupervisorAction {
    /// Answer these ahead of the running request.
    Overtake(Vec<Arc<Request>>),
    /// The old worker is stuck. Send `reply` for its request, if there is one, and then start this worker.
    ReplaceWorker {
        worker: u64,
        reply: Option<Value>,
    },
    /// Tell the client that its request is still running.
    Report(Arc<ProgressNotifier>, String),
    Exit(u8),
}

impl RunningRequest {
    fn due_report(&mut self) -> Option<String> {
        let (silence, phase) = (self.progress.silence(), self.watch.activity()?);
        if silence >= ASK_FOR_PHASE_AT_SILENCE && !std::mem::replace(&mut self.has_asked_for_phase, true) {
            self.watch.look_for_phase();
        }
        if silence < 1.0 {
            return None;
        }
        self.has_asked_for_phase = false;
        let separator = if phase.is_empty() { "" } else { ": " };
        Some(format!("Running for {} s{separator}{phase}", self.since.elapsed().as_secs()))
    }
}

impl Job {
    fn may_overtake(&self) -> bool {
        !self.batched && matches!(&self.kind, JobKind::Request(request) if !request.needs_worker())
    }
}

impl QueueState {
    pub fn is_full(&self) -> bool {
        self.queue.len() >= MAX_QUEUED_JOBS || self.queued_bytes >= MAX_QUEUED_BYTES
    }

    pub fn is_at_least_half_full(&self) -> bool {
        self.queue.len() >= MAX_QUEUED_JOBS / 2 || self.queued_bytes >= MAX_QUEUED_BYTES / 2
    }

    /// Whether the worker has nothing to do yet, but may still get something.
    pub fn is_awaiting_input(&self) -> bool {
        self.queue.is_empty() && !self.input_ended && self.stop_status.is_none()
    }

    /// The running request, if it can still be cancelled because its reply has not been started.
    pub fn unanswered_request(&self) -> Option<&RunningRequest> {
        self.running.as_ref().filter(|running| running.stage == RequestStage::Working)
    }

    /// Takes the jobs that match out of the queue, and returns them.
    pub fn remove_queued(&mut self, matches: impl Fn(&Job) -> bool) -> VecDeque<Job> {
        let (removed, kept): (VecDeque<Job>, _) = std::mem::take(&mut self.queue).into_iter().partition(matches);
        self.queue = kept;
        self.queued_bytes -= removed.iter().map(|job| job.bytes).sum::<usize>();
        removed
    }

    /// Keeps a batched reply until its batch ends. Any other reply is returned, to be sent now.
    pub fn add_to_batch_or_return(&mut self, reply: Value, batched: bool) -> Option<Value> {
        if batched {
            self.batch.push(reply);
            return None;
        }
        Some(reply)
    }

    /// The batch's replies as one message. A batch of only notifications gets none.
    pub fn finish_batch(&mut self) -> Option<Value> {
        if self.batch.is_empty() {
            return None;
        }
        Some(Value::Array(std::mem::take(&mut self.batch)))
    }

    /// Enforces the running request's time limit, and says what the supervisor must do about a slow request.
    pub fn due_action(&mut self) -> Option<SupervisorAction> {
        let running = self.running.as_mut()?;
        let stuck_error = running.watch.enforce();
        // A worker that waits for the client to read is not stuck. `enforce` has still ended its transaction if due.
        if running.stage == RequestStage::Replying {
            return None;
        }
        if let Some(error) = stuck_error {
            return self.replace_worker(error);
        }
        if let Some(message) = running.due_report() {
            return Some(SupervisorAction::Report(running.progress.clone(), message));
        }
        // Input that has ended, or has filled the queue, is taken for a request file, whose replies must stay in order.
        if running.since.elapsed() < OVERTAKE_AFTER || self.input_ended || self.reader_waits {
            return None;
        }
        self.take_overtakers()
    }

    fn replace_worker(&mut self, error: Error) -> Option<SupervisorAction> {
        let running = self.running.take()?;
        let mut reply = None;
        if running.stage == RequestStage::Working && !running.watch.is_cancelled() {
            reply = self.add_to_batch_or_return(running.request.failure(error), running.batched);
        }
        self.worker += 1;
        Some(SupervisorAction::ReplaceWorker { worker: self.worker, reply })
    }

    fn take_overtakers(&mut self) -> Option<SupervisorAction> {
        let mut requests = Vec::new();
        for job in self.remove_queued(Job::may_overtake) {
            if let JobKind::Request(request) = job.kind {
                requests.push(request);
            }
        }
        if requests.is_empty() {
            return None;
        }
        Some(SupervisorAction::Overtake(requests))
    }

    /// The id of our latest request to the client.
    pub fn question_id(&self) -> String {
        format!("question-{}", self.questions_asked)
    }
}
