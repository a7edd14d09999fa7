//! Reads from two sessions at once. A watch follows one connection, so the second has its own, supervised from here.

use crate::catalog::description::LEAST_VERSION;
use crate::db::{Answers, Batch, Session};
use crate::error::{Error, Result};
use crate::watch::TICK;
use std::sync::mpsc::{self, RecvTimeoutError};

/// These decide how constants and names are printed, and may differ between servers, databases and roles.
const SAME_PRINTING: &str = "SET LOCAL TimeZone = 'UTC'; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL bytea_output = hex; SET LOCAL lc_monetary = 'C'; SET LOCAL quote_all_identifiers = off";

pub struct Sides<'a> {
    this: &'a mut Session,
    /// None while its thread has it.
    other: Option<Session>,
    labels: &'a [String; 2],
}

impl<'a> Sides<'a> {
    pub fn new(this: &'a mut Session, other: Session, labels: &'a [String; 2]) -> Self {
        Self { this, other: Some(other), labels }
    }

    /// Major versions.
    pub fn versions(&mut self) -> Result<[u32; 2]> {
        self.on_both([(), ()], |session, ()| match session.read()?.facts().version {
            version @ LEAST_VERSION.. => Ok(version / 10000),
            _ => Err(Error::arguments("pg_compare needs PostgreSQL 12.").hint("Use pg_schema on each side.")),
        })
    }

    /// One transaction on each side: a round trip to ask, and one to give the locks back.
    pub fn read<Question: Send + 'static, Answer: Send + 'static>(
        &mut self,
        questions: [Question; 2],
        ask: fn(&mut Batch, &Question),
        read: fn(&Answers) -> Result<Answer>,
    ) -> Result<[Answer; 2]> {
        self.on_both(questions, move |session, question| {
            let (_, answers) = session.read_catalog(&|batch| {
                batch.command(SAME_PRINTING);
                ask(batch, &question);
            })?;
            read(&answers)
        })
    }

    fn on_both<Input: Send + 'static, Output: Send + 'static>(
        &mut self,
        [this_input, other_input]: [Input; 2],
        work: impl Fn(&mut Session, Input) -> Result<Output> + Copy + Send + 'static,
    ) -> Result<[Output; 2]> {
        let run = move |session: &mut Session, input| {
            let output = work(session, input);
            session.release();
            output
        };
        let on_side = |side: usize, error: Error| error.with("side", self.labels[side].as_str());
        let mut other = self.other.take().expect("a failure ends the comparison");
        let (watch, (sender, receiver)) = (other.watch().clone(), mpsc::channel());
        // Not scoped, so that it can be left behind with a server that no longer answers.
        std::thread::spawn(move || {
            let output = run(&mut other, other_input);
            drop(sender.send((other, output)));
        });
        let this_output = run(self.this, this_input).map_err(|error| on_side(0, error));
        loop {
            if let Some(error) = this_output.as_ref().err().cloned().or_else(|| self.this.watch().stopped()) {
                watch.cancel();
                return Err(error);
            }
            match receiver.recv_timeout(TICK) {
                Ok((other, output)) => {
                    self.other = Some(other);
                    return Ok([this_output?, output.map_err(|error| on_side(1, error))?]);
                }
                Err(RecvTimeoutError::Timeout) => watch.enforce().map_or(Ok(()), |error| Err(on_side(1, error)))?,
                Err(RecvTimeoutError::Disconnected) => panic!("the other side's reader panicked"),
            }
        }
    }
}
