//! Runs the one call of `call` or `check`, with the time limits and cancellation that the server gives a request.

use super::signals;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::target::Targets;
use crate::watch::{TICK, Watch, spawn_worker};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

pub fn run_supervised<T: Send + 'static>(
    targets: &Arc<Targets>,
    work: impl FnOnce(&mut Session, &Targets) -> Result<T> + Send + 'static,
) -> Result<T> {
    for target in targets.all() {
        target.expect_no_more_calls();
    }
    let watch = Arc::new(Watch::default());
    let (mut session, targets) = (targets.first().session(watch.clone()), targets.clone());
    let stoppable = watch.clone();
    signals::on_stop(move |_| stoppable.cancel());
    let (sender, receiver) = mpsc::channel();
    spawn_worker(move || {
        let _ = sender.send(work(&mut session, &targets));
        // The sender is dropped after this reset, and that closes the channel.
        session.end_last_call();
    });
    // Waiting for the channel to close lets the reset finish. The result stands even if that reset hangs.
    let mut result = None;
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(received) => result = Some(received),
            Err(RecvTimeoutError::Timeout) => {
                if let Some(error) = watch.enforce() {
                    return result.unwrap_or(Err(error));
                }
            }
            Err(RecvTimeoutError::Disconnected) => return result.unwrap_or_else(|| Err(error_after_panic(&watch))),
        }
    }
}

fn error_after_panic(watch: &Watch) -> Error {
    if watch.may_have_committed() {
        return Error::outcome_unknown("an internal error");
    }
    Error::new(Kind::Sql, "Internal error").hint("Please report it.")
}
