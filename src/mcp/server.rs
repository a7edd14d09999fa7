//! The three threads. The reader keeps listening while the worker handles one request at a time, and the
//! supervisor answers for a worker that is stuck, and replaces it.

use super::exchange::Exchange;
use super::queue::SupervisorAction;
use super::reader;
use super::request::{INTERNAL_ERROR, Request};
use super::scheduler::Scheduler;
use crate::db::Session;
use crate::error::Error;
use crate::watch::{Watch, spawn_worker};
use serde_json::Value;
use std::io::{BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

/// How long a read's rollback waits for a next call, with whose BEGIN it could share a round trip.
const LINGER: Duration = Duration::from_millis(1);
const PROBE_EVERY: Duration = Duration::from_millis(250);

pub trait Handler: Send + Sync + 'static {
    /// Must answer through `exchange`, and may go on working afterwards. A session that it returns is `carried` to
    /// the next request, if that comes at once.
    fn handle(&self, request: &Request, exchange: &Exchange, carried: Option<Session>) -> Option<Session>;

    /// The reply to a request that does not need the worker.
    fn answer_at_once(&self, request: &Request) -> Value;
}

#[derive(Clone)]
pub struct McpServer {
    scheduler: Arc<Scheduler>,
    handler: Arc<dyn Handler>,
}

impl McpServer {
    pub fn new(handler: impl Handler, output: impl Write + Send + 'static) -> Self {
        Self { scheduler: Arc::new(Scheduler::new(Box::new(output))), handler: Arc::new(handler) }
    }

    /// Serves until the input has ended and is answered, or until `stop`. Returns the exit status.
    pub fn run(&self, input: impl Read + Send + 'static) -> u8 {
        let scheduler = self.scheduler.clone();
        std::thread::spawn(move || reader::read_all(BufReader::new(input), &scheduler));
        self.start_worker(0);
        loop {
            match self.scheduler.next_supervisor_action() {
                SupervisorAction::Overtake(requests) => {
                    for request in &requests {
                        self.scheduler.send(&self.handler.answer_at_once(request));
                    }
                }
                SupervisorAction::ReplaceWorker { worker, reply } => {
                    log::warn!("Gave up on a connection that stopped answering");
                    if let Some(reply) = reply {
                        self.scheduler.send(&reply);
                    }
                    self.start_worker(worker);
                }
                SupervisorAction::Report(progress, message) => progress.send(&self.scheduler, None, Some(&message)),
                SupervisorAction::Exit(status) => return status,
            }
        }
    }

    pub fn stop(&self, status: u8) {
        self.scheduler.stop(status);
    }

    /// For a system that tells of a closed pipe only on a write. Without this, a write whose client has gone would commit.
    pub fn probe_output(&self) {
        let scheduler = self.scheduler.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(PROBE_EVERY);
                scheduler.probe_output(PROBE_EVERY);
            }
        });
    }

    fn start_worker(&self, worker: u64) {
        let server = self.clone();
        spawn_worker(move || server.handle_requests(worker));
    }

    fn handle_requests(&self, worker: u64) {
        let mut carried = None;
        while let Some((request, watch)) = self.next_request(worker, &mut carried) {
            let exchange = Exchange::new(&self.scheduler, worker, watch);
            match catch_unwind(AssertUnwindSafe(|| self.handler.handle(&request, &exchange, carried.take()))) {
                Ok(session) => carried = session,
                Err(_) => exchange.reply(reply_after_panic(&request, &exchange.watch)),
            }
            if exchange.watch.is_cancelled() && exchange.watch.may_have_committed() {
                log::warn!("A write was cancelled too late to be sure of stopping it");
            }
        }
    }

    /// If no request comes at once, the carried session is reset, while its own request still counts as running.
    fn next_request(&self, worker: u64, carried: &mut Option<Session>) -> Option<(Arc<Request>, Arc<Watch>)> {
        let soon = carried.as_ref().and_then(|_| self.scheduler.next_call_within(worker, LINGER));
        if soon.is_none() {
            *carried = None;
        }
        soon.or_else(|| self.scheduler.next_request(worker))
    }
}

fn reply_after_panic(request: &Request, watch: &Watch) -> Value {
    if watch.may_have_committed() {
        return request.failure(Error::outcome_unknown("an internal error followed the COMMIT"));
    }
    request.error(INTERNAL_ERROR, "Internal error; nothing was committed. Please report it.")
}
