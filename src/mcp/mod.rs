//! MCP over stdio: framing, revisions, the queue and its threads, and dispatch. It knows no SQL.

mod client;
mod desk;
mod dispatch;
mod framing;
mod intake;
mod request;
mod revision;
mod server;

pub use desk::Exchange;
pub use dispatch::Dispatcher;
pub use request::Request;
pub use server::{Handler, Server, WORKER_STACK_BYTES};
