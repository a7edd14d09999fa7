//! How far a batched write has come. A cancelled call gets no reply, so this is remembered for later calls.

use super::keys::Key;
use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use crate::paging::hash;
use crate::write::judge::Agreement;
use crate::write::random_id;
use crate::write::record::TableChange;
use std::collections::VecDeque;
use std::sync::Mutex;

const MAX_KEPT: usize = 200;
const ID_DIGITS: usize = 8;
/// The `resume` that disregards an earlier run.
const START: &str = "start";

#[derive(Default)]
pub struct Positions(Mutex<VecDeque<Position>>);

#[derive(Clone, Default)]
pub struct Position {
    id: String,
    /// A hash of the call.
    call: u64,
    /// From `table_mark`.
    table: u32,
    /// The rows up to this key are done.
    pub after: Option<Key>,
    /// The end of a batch whose COMMIT may or may not have happened.
    pub unsure: Option<Key>,
    /// Keys that are secrets stay in memory.
    pub hides_key: bool,
    /// The statement's own rows, and those of all tables, over every call so far.
    pub rows: u64,
    pub changes: Vec<TableChange>,
    pub agreement: Agreement,
    pub is_finished: bool,
    /// The caller was told that it had finished, so the same call means a new run.
    pub is_closed: bool,
}

impl Positions {
    /// Where this call begins. What is remembered beats the key in `resume`, which may come from an older message.
    pub fn start(&self, call: u64, table: u32, key_columns: usize, resume: Option<&str>) -> Result<Position> {
        let kept = lock(&self.0);
        let fresh = Position { id: random_id(ID_DIGITS), call, table, ..Position::default() };
        let resume = match resume.map(str::trim) {
            Some(START) => return Ok(fresh),
            Some(resume) => resume,
            None => {
                let earlier = kept.iter().rfind(|old| old.call == call).filter(|old| !old.is_closed);
                return earlier.map_or(Ok(fresh), |earlier| Err(earlier.already_begun()));
            }
        };
        let (id, rest) = resume.split_once('-').unwrap_or((resume, ""));
        let found = match kept.iter().find(|old| old.id == id) {
            Some(old) => Some(old.clone()),
            None => decode(rest).map(|(table, key)| Position { id: id.to_owned(), table, after: Some(key), ..fresh }),
        };
        let fits = |old: &Position| old.table == table && old.after.as_ref().is_none_or(|key| key.len() == key_columns);
        let Some(mut position) = found.filter(fits) else {
            return Err(Error::arguments("resume is not a position in this table that this process knows")
                .hint("Pass it exactly as it was given. Or leave it out, and exclude the finished rows in WHERE."));
        };
        if position.is_finished || (position.unsure.is_some() && !matches!(rest, "redo" | "skip")) {
            return Err(position.already_begun());
        }
        if let Some(end) = position.unsure.take().filter(|_| rest == "skip") {
            position.after = Some(end);
        }
        // The statement may have been corrected since, and then the person has not seen it.
        if std::mem::replace(&mut position.call, call) != call {
            position.agreement = Agreement::default();
        }
        Ok(position)
    }

    pub fn keep(&self, position: &Position) {
        let mut kept = lock(&self.0);
        kept.retain(|old| old.id != position.id);
        if kept.len() == MAX_KEPT {
            let least_needed = kept.iter().position(|old| old.is_closed).unwrap_or(0);
            kept.remove(least_needed);
        }
        if position.has_begun() {
            kept.push_back(position.clone());
        }
    }
}

impl Position {
    pub fn has_begun(&self) -> bool {
        self.after.is_some() || self.unsure.is_some()
    }

    /// One sentence, with the way to go on.
    pub fn summary(&self) -> String {
        if self.has_begun() {
            format!("{} rows are committed; resume: {}", self.rows, self.token())
        } else {
            String::new()
        }
    }

    /// Adds how far it came, and how to go on.
    pub fn explain(&self, mut error: Error) -> Error {
        if !self.has_begun() {
            return error;
        }
        for nothing in ["nothing", "Nothing"] {
            let (old, new) = (format!("{nothing} was committed"), format!("{nothing} more was committed"));
            error.message = error.message.replace(&old, &new);
        }
        error = error.with("committed_rows", self.rows);
        for (name, key) in [("done_up_to_key", &self.after), ("unsure_up_to_key", &self.unsure)] {
            if let Some(key) = key.clone().filter(|_| !self.hides_key) {
                error = error.with(name, key);
            }
        }
        if self.unsure.is_none() {
            return error.with("resume", self.token()).with("note", "To go on, repeat the call with this resume.");
        }
        let note = format!(
            "One batch may or may not have been committed, so read its rows. Then repeat the call with resume \
             {0}-skip if they were changed, or {0}-redo if not.",
            self.id
        );
        error.with("note", note)
    }

    fn already_begun(&self) -> Error {
        let again = format!("To change every row again, pass {START} as resume.");
        if self.is_finished {
            let message = format!("Nothing was run: an earlier call has finished this, changing {} rows", self.rows);
            return Error::new(Kind::Conflict, message).hint(again);
        }
        self.explain(Error::new(Kind::Conflict, "Nothing was run: an earlier call has done a part of this").hint(again))
    }

    /// It holds the key, so that it outlives this process.
    pub fn token(&self) -> String {
        let Some(key) = self.after.as_ref().filter(|_| !self.hides_key) else { return self.id.clone() };
        let json = serde_json::to_vec(&(self.table, key)).expect("texts always serialize");
        json.iter().fold(format!("{}-", self.id), |token, byte| format!("{token}{byte:02x}"))
    }
}

/// Copies of a database share their tables' ids, so an id alone would let a position pass from one to another.
pub fn table_mark(server: &str, database: &str, oid: u32) -> u32 {
    hash((server, database, oid)) as u32
}

fn decode(digits: &str) -> Option<(u32, Key)> {
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    serde_json::from_slice(&(0..digits.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()?).ok()
}
