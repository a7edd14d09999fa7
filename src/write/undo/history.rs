//! This process's writes, so that an undo without an id never takes another's.

use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use std::collections::VecDeque;
use std::sync::Mutex;

const REMEMBERED_WRITES: usize = 1000;

/// Each one's id, or why it has none. Such a write has its place too, so that "the last one" is never an earlier one.
#[derive(Default)]
pub struct History(Mutex<VecDeque<std::result::Result<String, String>>>);

impl History {
    pub(in crate::write) fn add(&self, undo: std::result::Result<String, String>) {
        let mut writes = lock(&self.0);
        if undo.is_err() && writes.back().is_some_and(|last| last.is_err()) {
            writes.pop_back();
        }
        if writes.len() == REMEMBERED_WRITES {
            writes.pop_front();
        }
        writes.push_back(undo);
    }

    pub(in crate::write) fn remove(&self, id: &str) {
        lock(&self.0).retain(|undo| undo.as_deref() != Ok(id));
    }

    /// The id of the last write that is not itself an undo.
    pub fn last(&self) -> Result<String> {
        let (message, hint) = match lock(&self.0).back() {
            Some(Ok(id)) => return Ok(id.clone()),
            Some(Err(reason)) => {
                (format!("The last write cannot be undone: {reason}"), "To undo an earlier one, pass its id.")
            }
            None => (
                "This process has made no write to undo".to_owned(),
                "Pass an id. With list, pg_undo shows those that are kept.",
            ),
        };
        Err(Error::new(Kind::NotFound, message).hint(hint))
    }
}
