//! MCP over stdio: framing, revisions, the queue and its threads, and dispatch. It knows no SQL.

mod client;
mod dispatch;
mod exchange;
mod framing;
mod instructions;
mod progress;
mod queue;
mod reader;
mod request;
mod revision;
mod scheduler;
mod server;

pub use dispatch::Dispatcher;
pub use exchange::Exchange;
pub use request::{Peer, Request};
pub use server::{Handler, McpServer};
