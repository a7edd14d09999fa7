//! The objects that a transaction's DDL has touched, as they were when it began and as they are now. It takes no
//! locks and prints no definitions: it says which objects changed, and `description` says how.
//!
//! The past comes from cursors that are declared at BEGIN. They keep that moment's snapshot, and cost only their
//! planning unless they are fetched.

mod touched;

pub use touched::{Entry, EntryKind, Fate, ObjectEntries, TouchedObject};

use crate::db::{Batch, Transaction};
use crate::error::{Error, Kind, Result};
use serde::Deserialize;
use std::collections::BTreeMap;

const LOCKED_FOR_DDL: &str = "\
    ARRAY(SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid() AND locktype = 'relation' \
          AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock'))";
/// The whole id of the transaction that wrote the row `e`.
const WRITER: &str = "((SELECT txid_current() + age((txid_current() % 4294967296)::text::xid)) - age(e.xmin))";

#[derive(Default)]
pub struct Inventory {
    /// Those that are locked for DDL, before and after.
    pub relations: [BTreeMap<u32, RelationState>; 2],
    /// The lasting ones, by oid.
    pub objects: BTreeMap<u32, TouchedObject>,
    /// Another session has altered one of the relations since the snapshot that `read` was given.
    pub is_overtaken: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RelationState {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub kind: char,
    pub file: u32,
    pub temporary: bool,
    /// A materialized view that cannot be read until it is refreshed.
    pub is_unfilled: bool,
    /// Set for a partition, and for any other child.
    pub inherits_from: Option<u32>,
    is_partition: bool,
    /// The table that a sequence goes with.
    pub belongs_to: Option<u32>,
    /// A sequence that has not been used since it started or restarted.
    pub at_start: Option<bool>,
    /// How many of the triggers that enforce its keys are off.
    pub disabled_checks: u32,
}

impl RelationState {
    /// Set for a partition.
    pub fn parent(&self) -> Option<u32> {
        self.inherits_from.filter(|_| self.is_partition)
    }

    /// The topmost parent of a partition among `listed`, or else the relation itself.
    pub fn topmost<'a>(&'a self, listed: &'a BTreeMap<u32, Self>) -> &'a Self {
        self.parent().and_then(|oid| listed.get(&oid)).map_or(self, |parent| parent.topmost(listed))
    }
}

impl Inventory {
    pub fn remember(batch: &mut Batch, may_grant: bool) {
        batch.declare("old_relations", &with_locks(include_str!("relations.sql")), &["false"]);
        batch.declare("old_entries", &entries_sql("NOT e.xmax = '0'"), &[&may_grant.to_string()]);
    }

    /// It can be called once, after `remember`.
    pub fn read(transaction: &mut Transaction, may_grant: bool, snapshot: &str) -> Result<Self> {
        let is_ours = format!("\n{}", include_str!("is_ours.sql").replace("{id}", WRITER));
        let mut batch = Batch::default();
        batch.look_up("new_relations", &with_locks(include_str!("relations.sql")), &["true"]);
        batch.look_up("new_entries", &entries_sql(&is_ours), &[&may_grant.to_string()]);
        batch.look_up("overtaken", &with_locks(include_str!("overtaken.sql")), &[snapshot]);
        batch.fetch("old_relations");
        batch.fetch("old_entries");
        let answers = transaction.send(batch)?;
        let overtaken: Vec<serde_json::Value> = answers.rows("overtaken")?;
        if overtaken.iter().any(|row| row["has_one_snapshot"] == true) {
            let message = "Another session altered the same table during this transaction, so nothing was committed";
            return Err(Error::new(Kind::Conflict, message).hint("Try again."));
        }
        let by_oid = |relations: Vec<RelationState>| relations.into_iter().map(|it| (it.oid, it)).collect();
        Ok(Self {
            relations: [by_oid(answers.rows("old_relations")?), by_oid(answers.rows("new_relations")?)],
            objects: touched::pair([answers.rows("old_entries")?, answers.rows("new_entries")?]),
            is_overtaken: !overtaken.is_empty(),
        })
    }

    /// The lasting relations that were there before, each with what it is now.
    pub fn old_relations(&self) -> impl Iterator<Item = (&RelationState, Option<&RelationState>)> {
        let [before, after] = &self.relations;
        before.values().filter(|old| !old.temporary).map(|old| (old, after.get(&old.oid)))
    }

    pub fn changed_objects(&self) -> impl Iterator<Item = &TouchedObject> {
        self.objects.values().filter(|object| object.fate != Fate::OnlyLocked)
    }
}

fn with_locks(sql: &str) -> String {
    sql.replace("$locked", LOCKED_FOR_DDL)
}

fn entries_sql(is_ours: &str) -> String {
    include_str!("entries.sql")
        .replace("{locked}", "(SELECT oids FROM locked)::oid[]")
        .replace("{wholes}", "(SELECT oids FROM wholes)::oid[]")
        .replace("{is_ours}", is_ours)
}
