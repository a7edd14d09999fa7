//! The course of every write: check, run, measure, judge, end. A dry run is the same run with another ending, and
//! an undo is one whose statements we wrote. It makes no JSON: everything is in the `Record`.

mod attempt;
pub mod batches;
mod blocking;
mod builds;
mod capture;
mod check;
mod expectation;
pub mod judge;
pub mod measure;
mod pipeline;
pub mod record;
pub mod script;
mod secrecy;
mod step;
pub mod undo;

pub use judge::{Answer, Caller};
pub use pipeline::{Surroundings, WriteRequest, run};
pub use step::{SqlStep, Step};

use std::hash::{BuildHasher, RandomState};

/// What one server's writes leave for later calls.
#[derive(Default)]
pub struct WriteMemory {
    pub history: undo::History,
    questions: judge::OpenQuestions,
    batches: batches::Positions,
    paused_script: script::PausedScript,
}

/// Hexadecimal digits that nobody can guess, at most 16.
pub fn random_id(digits: usize) -> String {
    format!("{:016x}", RandomState::new().hash_one(()))[..digits].to_owned()
}
