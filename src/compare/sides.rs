//! Reads from two sessions at once.

use crate::catalog::description::SAME_PRINTING;
use crate::db::{Answers, Batch, Session};
use crate::error::{Error, Result};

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
        let watch = other.watch().clone();
        // Not scoped, so that a failure on this side need not wait for a slow login on the other.
        let reader = std::thread::spawn(move || (run(&mut other, other_input), other));
        let this_output =
            run(self.this, this_input).inspect_err(|_| watch.cancel()).map_err(|error| on_side(0, error))?;
        let (other_output, other) = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.other = Some(other);
        Ok([this_output, other_output.map_err(|error| on_side(1, error))?])
    }
}
