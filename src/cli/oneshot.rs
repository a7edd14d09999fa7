//! Gives a command's single call the supervision that the server gives each request.

use super::signals;
use crate::db::{Pools, Session};
use crate::error::{Error, Kind, Result};
use crate::mcp::WORKER_STACK_BYTES;
use crate::watch::{TICK, Watch};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

pub fn supervised<T: Send + 'static>(
    pools: &Arc<Pools>,
    work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
) -> Result<T> {
    let watch = Arc::new(Watch::default());
    let mut session = Session::new(pools, watch.clone());
    let stoppable = watch.clone();
    signals::on_stop(move |_| stoppable.cancel());
    let (sender, receiver) = mpsc::channel();
    let work = move || {
        let _ = sender.send(work(&mut session));
        drop(session);
    };
    std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn(work).expect("cannot start a thread");
    // The channel closes once the session has been reset. The result stands even if that reset hangs.
    let mut result = None;
    loop {
        let ending = match receiver.recv_timeout(TICK) {
            Ok(done) => result.replace(done).and(None),
            Err(RecvTimeoutError::Timeout) => watch.enforce(),
            Err(RecvTimeoutError::Disconnected) if watch.may_have_committed() => {
                Some(Error::outcome_unknown("an internal error"))
            }
            Err(RecvTimeoutError::Disconnected) => {
                Some(Error::new(Kind::Sql, "Internal error").hint("Please report it."))
            }
        };
        if let Some(error) = ending {
            return result.unwrap_or(Err(error));
        }
    }
}
