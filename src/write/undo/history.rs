//! The latest writes, and what it takes to undo each.

use crate::catalog::preview::WriteTable;
use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use crate::rows::cut;
use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Mutex};

const KEPT_WRITES: usize = 20;

pub struct KeptWrite {
    pub database: String,
    pub(super) file: File,
    pub(super) steps: Vec<KeptStep>,
}

#[derive(Default)]
pub(super) struct KeptStep {
    pub tables: Vec<WriteTable>,
    pub settings: Vec<[String; 2]>,
    /// The step neither inserted nor deleted, so an old row without a new one of its key had its key changed.
    pub only_updates: bool,
    /// Where its images are in the file.
    pub range: Range<u64>,
}

#[derive(Default)]
pub struct History(Mutex<VecDeque<Entry>>);

struct Entry {
    /// A write without an undo has its place too, so that undoing "the last one" never takes an earlier one.
    undo: std::result::Result<(String, Arc<KeptWrite>), String>,
    is_undo: bool,
}

impl History {
    pub(in crate::write) fn add(&self, undo: std::result::Result<(String, KeptWrite), String>, is_undo: bool) {
        let mut entries = lock(&self.0);
        if undo.is_err() && entries.back().is_some_and(|last| last.undo.is_err() && last.is_undo == is_undo) {
            entries.pop_back();
        }
        entries.push_back(Entry { undo: undo.map(|(id, kept)| (id, Arc::new(kept))), is_undo });
        while entries.iter().filter(|entry| entry.undo.is_ok()).count() > KEPT_WRITES || entries.len() > 4 * KEPT_WRITES
        {
            entries.pop_front();
        }
    }

    pub(in crate::write) fn remove(&self, id: &str) {
        lock(&self.0).retain(|entry| !entry.has_id(id));
    }

    /// Without `id`, the last write that is not itself an undo.
    pub fn find(&self, id: Option<&str>) -> Result<(String, Arc<KeptWrite>)> {
        let entries = lock(&self.0);
        let found = entries.iter().rev().find(|entry| id.map_or(!entry.is_undo, |id| entry.has_id(id)));
        let (message, hint) = match (found.map(|entry| &entry.undo), id) {
            (Some(Ok(undo)), _) => return Ok(undo.clone()),
            (Some(Err(reason)), _) => {
                (format!("The last write cannot be undone: {reason}"), "To undo an earlier one, pass its id.")
            }
            (None, Some(id)) => (
                format!("No undo has the id {}", cut(id, 64)),
                "Each works once, and only this process's last 20 are kept.",
            ),
            (None, None) => {
                ("There is no write to undo".to_owned(), "Only writes made through this process can be undone.")
            }
        };
        Err(Error::new(Kind::NotFound, message).hint(hint))
    }
}

impl Entry {
    fn has_id(&self, id: &str) -> bool {
        self.undo.as_ref().is_ok_and(|(known, _)| known == id)
    }
}
