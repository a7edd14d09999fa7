//! The three threads. The reader keeps listening while the worker handles one request at a time, and the
//! supervisor answers for a worker that is stuck, and replaces it.

use super::desk::Desk;
use super::exchange::Exchange;
use super::intake;
use super::queue::Duty;
use super::request::{INTERNAL_ERROR, Request};
use crate::error::Error;
use std::io::{BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Deep plans are walked recursively. Only the part that is used costs memory.
pub const WORKER_STACK_BYTES: usize = 64 << 20;

pub trait Handler: Send + Sync + 'static {
    /// Must answer through `exchange`, and may go on working afterwards.
    fn handle(&self, request: &Request, exchange: &Exchange);
}

#[derive(Clone)]
pub struct Server {
    desk: Arc<Desk>,
    handler: Arc<dyn Handler>,
}

impl Server {
    pub fn new(handler: impl Handler, output: impl Write + Send + 'static) -> Self {
        Self { desk: Arc::new(Desk::new(Box::new(output))), handler: Arc::new(handler) }
    }

    /// Serves until the input has ended and is answered, or until `stop`. Returns the exit status.
    pub fn run(&self, input: impl Read + Send + 'static) -> u8 {
        let desk = self.desk.clone();
        std::thread::spawn(move || intake::read_all(BufReader::new(input), &desk));
        self.start_worker(0);
        loop {
            match self.desk.next_duty() {
                Duty::Send(replies) => replies.iter().for_each(|reply| self.desk.send(reply)),
                Duty::Replace { worker, reply } => {
                    log::warn!("Gave up on a connection that stopped answering");
                    reply.iter().for_each(|reply| self.desk.send(reply));
                    self.start_worker(worker);
                }
                Duty::Exit(status) => return status,
            }
        }
    }

    pub fn stop(&self, status: u8) {
        self.desk.stop(status);
    }

    fn start_worker(&self, number: u64) {
        let Self { desk, handler } = self.clone();
        let work = move || {
            while let Some((request, watch)) = desk.next_request(number) {
                let exchange = Exchange::new(&desk, number, watch);
                if catch_unwind(AssertUnwindSafe(|| handler.handle(&request, &exchange))).is_err() {
                    exchange.reply(match exchange.watch.may_have_committed() {
                        true => request.failure(Error::outcome_unknown("an internal error followed the COMMIT")),
                        false => {
                            request.error(INTERNAL_ERROR, "Internal error; nothing was committed. Please report it.")
                        }
                    });
                }
                if exchange.watch.is_cancelled() && exchange.watch.may_have_committed() {
                    log::warn!("A write was cancelled too late to be sure of stopping it");
                }
            }
        };
        std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn(work).expect("cannot start a thread");
    }
}
