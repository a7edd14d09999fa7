//! What the open transaction has done so far to each table, from its own locks and PostgreSQL's row counters.

use crate::db::{Answers, Batch};
use crate::error::Result;
use crate::sql::names::text_array;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq)]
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
    /// The size of that file. Known only for a table that is locked for writing, or against readers.
    pub bytes: Option<u64>,
    /// PostgreSQL counts the changes to its rows.
    pub is_counted: bool,
    /// It is an extension's compressed storage, in which one row holds many of another table's.
    pub is_compressed: bool,
    pub temporary: bool,
    /// The table that its rows are reported under: the topmost parent of a partition, the topmost parent that the
    /// write went through for any other child, or else itself.
    pub root: u32,
    pub root_name: String,
    /// Its parent, if it is a child and no partition.
    pub inherits_from: Option<u32>,
    /// PostgreSQL's row counters for it. They may include earlier transactions, so only a difference between two
    /// readings means anything.
    #[serde(flatten)]
    pub counts: RowCounts,
    /// The table that holds its large values, and the changes to that.
    pub toast: u32,
    pub toast_changes: u64,
    pub owned: bool,
    /// This role can read all of its rows.
    pub is_open: bool,
    pub has_rules: bool,
    pub has_triggers: bool,
    /// A foreign key passes on its updates or deletes to other rows.
    pub has_key_actions: bool,
    /// One for each deferrable trigger: its qualified name, or an empty one for a constraint's own.
    pub deferrable: Vec<String>,
    /// It is part of an extension.
    pub is_extensions: bool,
}

/// The state of a transaction once its statements have run.
#[derive(Clone, Default, Deserialize)]
pub struct Circumstances {
    pub transaction: u64,
    pub pid: u32,
    pub database_oid: u32,
    pub settings: Vec<[String; 2]>,
    pub functions_that_stop_counting: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Counter {
    pub oid: u32,
    #[serde(default)]
    pub name: String,
    #[serde(flatten)]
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

    /// How many rows were updated or deleted.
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

    /// PostgreSQL moves a row between partitions by a delete and an insert. To a caller whose statement has updated
    /// `own_rows`, it is one updated row.
    pub fn with_moves_as_updates(self, own_rows: u64) -> Self {
        let Self { inserted, updated, deleted } = self;
        let moved = own_rows.saturating_sub(updated).min(inserted).min(deleted);
        Self { inserted: inserted - moved, updated: updated + moved, deleted: deleted - moved }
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
        let mut relations: BTreeMap<u32, LockedRelation> =
            relations.into_iter().map(|relation| (relation.oid, relation)).collect();
        let children: Vec<u32> = relations.values().filter(|it| it.inherits_from.is_some()).map(|it| it.oid).collect();
        for oid in children {
            let mut topmost = &relations[&oid];
            while let Some(parent) = topmost.inherits_from.and_then(|oid| relations.get(&oid)) {
                topmost = parent;
            }
            let root = (topmost.oid, topmost.name.clone());
            relations.entry(oid).and_modify(|child| (child.root, child.root_name) = root);
        }
        Ok(Self { relations, catalogs: answers.rows("catalogs")? })
    }
}

impl LockedRelation {
    pub fn is_locked(&self, mode: &str) -> bool {
        self.modes.iter().any(|held| held == mode)
    }

    /// Whether its file is empty. That is known only if it is locked against readers, as it is by any command that
    /// gives it a new file.
    pub fn is_empty(&self) -> Option<bool> {
        self.bytes.filter(|_| self.is_locked("AccessExclusiveLock")).map(|bytes| bytes == 0)
    }
}

impl Circumstances {
    /// `settings` and `functions` are those that the call's text names.
    pub fn ask(batch: &mut Batch, settings: &[&str], functions: &[&str], runs_code: bool) {
        let params =
            [text_array(settings.iter().copied()), text_array(functions.iter().copied()), runs_code.to_string()];
        batch.command("SELECT pg_catalog.current_setting('search_path') AS callers_path");
        let params = params.each_ref().map(String::as_str);
        batch.look_up_since(super::preview::LEAST_VERSION, "circumstances", include_str!("circumstances.sql"), &params);
    }

    pub fn read(answers: &Answers) -> Result<Option<Self>> {
        let Some(mut found) = answers.rows::<Self>("circumstances")?.pop() else { return Ok(None) };
        found.settings.insert(0, ["search_path".to_owned(), answers.texts("callers_path").concat()]);
        Ok(Some(found))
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
