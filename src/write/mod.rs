//! The course of every write: check, look ahead, run, measure, judge, end. A call is a list of phases, each of which is
//! one transaction. A dry run is the same run with another ending, and an undo is one whose statements we wrote.

pub mod batches;
mod blocking;
mod builds;
mod check;
mod copy_input;
mod engine;
mod expectation;
pub mod judge;
mod lock_turns;
mod made;
pub mod measure;
mod observe;
mod phase;
mod progress;
pub mod record;
mod request;
mod roles;
mod samples;
mod schema;
mod secrecy;
mod settings;
pub mod signal;
pub mod undo;

pub use check::{check_text, check_value, unchecked_for_superuser};
pub use copy_input::CopyInput;
pub use engine::run;
pub use judge::{Answer, Caller};
pub use request::{Step, Surroundings, WriteForm, WriteRequest};

use crate::config::Config;
use crate::state::StateDir;
use std::hash::{BuildHasher, RandomState};

/// What one server's writes leave for later calls.
pub struct WriteMemory {
    /// Undos and open questions, which other processes can use too.
    pub files: StateDir,
    pub history: undo::History,
    batches: batches::Positions,
}

impl WriteMemory {
    pub fn new(config: &Config) -> Self {
        Self { files: StateDir::new(config), history: undo::History::default(), batches: batches::Positions::default() }
    }
}

/// Hexadecimal digits that nobody can guess, at most 16.
pub fn random_id(digits: usize) -> String {
    format!("{:016x}", RandomState::new().hash_one(()))[..digits].to_owned()
}
