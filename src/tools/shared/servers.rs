//! Which server a call is for, and how to ask several at once.

use super::arguments::{Arguments, SERVER, unstringified};
use super::call::Call;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::target::{Target, Targets};
use crate::watch::TICK;
use serde_json::{Value, json};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long a call that is about all servers waits for the slowest.
const PATIENCE: Duration = Duration::from_secs(2);

/// The `server` argument. It is read ahead of the others, since all else depends on it.
pub fn named<'a>(targets: &'a Targets, given: &Value) -> Result<Option<&'a Target>> {
    let server = if given.is_string() { unstringified(given)["server"].clone() } else { given["server"].clone() };
    let arguments = Arguments::read(&json!({"server": server}), [&SERVER].into_iter())?;
    arguments.text("server").map(|name| targets.find(name)).transpose()
}

/// The server in `argument`, which a tool reads besides its own. PG_TOOLS holds there too.
pub fn other<'a>(call: &Call<'a>, tool: &str, argument: &str) -> Result<&'a Target> {
    let target = call.arguments.text(argument).map_or(Ok(call.target), |name| call.targets.find(name))?;
    if !target.config.lists_tool(tool) {
        return Err(Error::refused(format!(
            "{tool} is not among the PG_TOOLS of {}, so it cannot read there",
            target.name
        ))
        .hint("Nothing was run. Only the operator can add it."));
    }
    Ok(target)
}

pub fn missing(targets: &Targets) -> Error {
    Error::arguments("server is required, since there are several. Nothing was run.")
        .hint(format!("The servers are: {}.", targets.names().join(", ")))
}

/// Runs the read that `work_for` makes on each server, all at once. One that is too slow is cancelled and left behind.
pub fn ask_each<T: Send + 'static, W: FnOnce(&mut Session) -> Result<T> + Send + 'static>(
    targets: &[Target],
    session: &Session,
    work_for: impl Fn(&Target) -> W,
) -> Vec<Result<T>> {
    let mut pending = Vec::new();
    for target in targets {
        let (mut own, work, (sender, receiver)) = (target.session_beside(session), work_for(target), mpsc::channel());
        pending.push((own.watch().clone(), receiver));
        std::thread::spawn(move || {
            let _ = sender.send(work(&mut own));
            // The sender outlives the reset, so that the next call finds the connection back in its pool.
            drop(own);
        });
    }
    let started = Instant::now();
    let mut answers = Vec::new();
    for (target, (watch, receiver)) in targets.iter().zip(pending) {
        let mut answer = None;
        loop {
            let is_late = started.elapsed() > PATIENCE || watch.is_cancelled();
            match receiver.recv_timeout(if is_late { Duration::ZERO } else { TICK }) {
                Ok(received) => answer = Some(received),
                Err(RecvTimeoutError::Timeout) if is_late => break watch.cancel(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        answers.push(answer.unwrap_or_else(|| Err(too_slow())).map_err(|error| target.with_own_settings(error)));
    }
    answers
}

fn too_slow() -> Error {
    Error::new(Kind::Timeout, format!("No answer within {} s", PATIENCE.as_secs()))
        .hint("A call that names this server waits longer.")
}
