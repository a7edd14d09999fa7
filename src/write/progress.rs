//! What the phases of a call have done so far. It is stored with a question, so that a yes repeats none of them.

use super::made::CreatedObjects;
use super::record::{StatementEffects, TableChange};
use super::settings::Settings;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// The first step that has not been committed.
    pub next: usize,
    pub phases: usize,
    pub changes: Vec<TableChange>,
    pub effects: StatementEffects,
    /// The id that undoes it, or why there is none. None if nothing has changed.
    pub undo: Option<Result<String, String>>,
    /// The steps that a dry run has left out.
    pub not_tried: Vec<usize>,
    /// For batches that have begun, where they go on.
    pub(super) resume: Option<String>,
    pub(super) settings: Settings,
    pub(super) made: CreatedObjects,
}
