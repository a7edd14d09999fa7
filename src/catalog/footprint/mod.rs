//! What the open transaction has done so far to each table, from its own locks and PostgreSQL's row counters.

use crate::db::{Answers, Batch};
use crate::error::Result;
use crate::order::ordered;
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

#[derive(Clone, Default)]
pub struct Footprint {
    pub relations: BTreeMap<u32, LockedRelation>,
    pub catalogs: Vec<Counter>,
}

#[derive(Clone, Default, Deserialize)]
pub struct LockedRelation {
    pub oid: u32,
    pub modes: Vec<String>,
    /// `pg_class.relkind`; None if the relation is gone.
    pub kind: Option<char>,
    /// Qualified and quoted.
    pub name: String,
    pub bare_name: Option<String>,
    /// Changes when the relation is emptied or written anew.
    pub file: Option<u32>,
    /// Whether that file has no pages. Known only for a table that is locked against readers.
    pub is_empty: Option<bool>,
    /// `track_counts` is on.
    pub is_counted: bool,
    pub temporary: bool,
    /// Its topmost parent if it is a partition, or else itself.
    pub root: u32,
    pub root_name: String,
    /// They may include earlier transactions, so only a difference means anything.
    pub counts: RowCounts,
    pub owned: bool,
    /// One for each deferrable trigger: its qualified name, or None for a constraint's own.
    pub deferrable: Vec<Option<String>>,
}

#[derive(Clone, Deserialize)]
pub struct Counter {
    pub oid: u32,
    #[serde(default)]
    pub name: String,
    pub counts: RowCounts,
}

#[derive(Deserialize)]
pub struct UsedSequence {
    pub name: String,
    pub readable: bool,
}

impl RowCounts {
    pub fn total(self) -> u64 {
        self.inserted + self.updated + self.deleted
    }

    /// Rows that are no longer as they were.
    pub fn lost(self) -> u64 {
        self.updated + self.deleted
    }

    pub fn add(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            inserted: self.inserted.saturating_sub(earlier.inserted),
            updated: self.updated.saturating_sub(earlier.updated),
            deleted: self.deleted.saturating_sub(earlier.deleted),
        }
    }

    /// The counts that are not zero, each with its word.
    pub fn named(self) -> impl Iterator<Item = (&'static str, u64)> {
        let all = [("inserted", self.inserted), ("updated", self.updated), ("deleted", self.deleted)];
        all.into_iter().filter(|(_, count)| *count > 0)
    }
}

impl Footprint {
    pub fn ask(batch: &mut Batch) {
        batch.look_up("footprint", include_str!("relations.sql"), &[]);
        batch.look_up("catalogs", include_str!("catalogs.sql"), &[]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let relations: Vec<LockedRelation> = answers.rows("footprint")?;
        let relations = ordered(relations.into_iter().map(|relation| (relation.oid, relation)));
        Ok(Self { relations, catalogs: answers.rows("catalogs")? })
    }
}

pub fn ask_carried_over(batch: &mut Batch) {
    batch.look_up("carried_over", include_str!("carried_over.sql"), &[]);
}

pub fn carried_over(answers: &Answers) -> Result<HashMap<u32, RowCounts>> {
    let counters: Vec<Counter> = answers.rows("carried_over")?;
    Ok(counters.into_iter().map(|counter| (counter.oid, counter.counts)).collect())
}

pub fn ask_used_sequences(batch: &mut Batch) {
    batch.look_up("used_sequences", include_str!("sequences.sql"), &[]);
}

pub fn used_sequences(answers: &Answers) -> Result<Vec<UsedSequence>> {
    answers.rows("used_sequences")
}
