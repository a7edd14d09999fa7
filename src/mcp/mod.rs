//! MCP over stdio: framing, revisions, the queue and its threads, and dispatch. It knows no SQL.

mod client;
mod desk;
mod dispatch;
mod exchange;
mod framing;
mod intake;
mod queue;
mod request;
mod revision;
mod server;

pub use dispatch::Dispatcher;
pub use exchange::Exchange;
pub use request::{Peer, Request};
pub use server::{Handler, Server, WORKER_STACK_BYTES};
