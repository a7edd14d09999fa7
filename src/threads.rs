//! Starts threads. The work is boxed, so that the binary holds one copy of the machinery and not one for each use.

use std::thread::Builder;

/// Deep plans are walked recursively. Only the part that is used costs memory.
const WORKER_STACK_BYTES: usize = 64 << 20;

/// Nobody waits for it, so it can be left behind.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    start(Builder::new(), Box::new(work));
}

/// Like `spawn`, with a stack that is large enough for any tool call.
pub fn spawn_worker(work: impl FnOnce() + Send + 'static) {
    start(Builder::new().stack_size(WORKER_STACK_BYTES), Box::new(work));
}

#[inline(never)]
fn start(builder: Builder, work: Box<dyn FnOnce() + Send>) {
    builder.spawn(work).expect("cannot start a thread");
}
