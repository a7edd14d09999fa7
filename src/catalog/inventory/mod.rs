//! The objects that a transaction's DDL has touched, as they were when it began and as they are now.
//!
//! The past comes from cursors that are declared at BEGIN. They keep that moment's snapshot, and cost only their
//! planning unless they are fetched.

use crate::db::{Batch, Transaction};
use crate::error::{Error, Kind, Result};
use serde::Deserialize;
use std::collections::BTreeMap;

const LOCKED_FOR_DDL: &str = "\
    ARRAY(SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid() AND locktype = 'relation' \
          AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock'))";

#[derive(Default)]
pub struct Inventory {
    pub relations: BTreeMap<u32, RelationState>,
    pub objects: Vec<ObjectState>,
    pub grants: Vec<PublicGrant>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RelationState {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub bare_name: String,
    pub kind: char,
    pub file: u32,
    pub temporary: bool,
    /// The highest number that a column of it has had.
    pub last_column: i16,
    /// Set for a partition, and for any other child.
    pub inherits_from: Option<u32>,
    /// Set for a partition.
    pub parent: Option<u32>,
    /// 0 is off, 1 is on, and 2 binds the owner too.
    pub row_security: u8,
    /// The table or constraint that an index or sequence goes with.
    pub belongs_to: Option<u32>,
    /// A sequence that has not been used since it started or restarted.
    pub at_start: Option<bool>,
    pub columns: Vec<ColumnState>,
    pub triggers: Vec<TriggerState>,
    pub policies: Vec<PolicyState>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct ColumnState {
    pub number: i16,
    pub name: String,
    pub type_name: String,
    pub inherited: bool,
    /// For a domain, this and `modifier` are those of its base type.
    pub type_oid: u32,
    pub modifier: i32,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct TriggerState {
    pub oid: u32,
    pub name: String,
    pub enabled: bool,
    pub internal: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct PolicyState {
    pub oid: u32,
    pub name: String,
}

#[derive(Deserialize)]
pub struct ObjectState {
    pub oid: u32,
    pub kind: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct PublicGrant {
    pub oid: u32,
    /// A column's number, or else 0.
    pub part: i16,
    pub name: String,
    /// False for default privileges, which belong to no object.
    pub needs_owner: bool,
    pub privileges: Vec<String>,
}

impl Inventory {
    /// The topmost parent of a partition among the relations that are listed, or else the relation itself.
    pub fn topmost<'a>(&'a self, mut relation: &'a RelationState) -> &'a RelationState {
        while let Some(parent) = relation.parent.and_then(|oid| self.relations.get(&oid)) {
            relation = parent;
        }
        relation
    }
}

pub fn remember(batch: &mut Batch, with_grants: bool) {
    batch.declare("old_relations", &relations_sql(LOCKED_FOR_DDL), &["false"]);
    batch.declare("old_objects", include_str!("objects.sql"), &[]);
    if with_grants {
        batch.declare("old_grants", include_str!("grants.sql"), &[]);
    }
}

/// Reads the objects as they were at BEGIN and as they are now. It can be called once, after `remember`.
pub fn before_and_after(transaction: &mut Transaction, with_grants: bool) -> Result<[Inventory; 2]> {
    let mut batch = Batch::default();
    batch.look_up("new_relations", &relations_sql(LOCKED_FOR_DDL), &["true"]);
    batch.look_up("new_objects", include_str!("objects.sql"), &[]);
    if with_grants {
        batch.look_up("new_grants", include_str!("grants.sql"), &[]);
        batch.fetch("old_grants");
    }
    batch.fetch("old_relations");
    batch.fetch("old_objects");
    batch.look_up("overtaken", &include_str!("overtaken.sql").replace("$locked", LOCKED_FOR_DDL), &[]);
    let answers = transaction.send(batch)?;
    if !answers.texts("overtaken").is_empty() {
        let message = "Another session altered the same table during this transaction, so nothing was committed";
        return Err(Error::new(Kind::Conflict, message).hint("Try again."));
    }
    let mut inventories = [Inventory::default(), Inventory::default()];
    for (inventory, age) in inventories.iter_mut().zip(["old", "new"]) {
        let relations: Vec<RelationState> = answers.rows(&format!("{age}_relations"))?;
        inventory.relations = relations.into_iter().map(|relation| (relation.oid, relation)).collect();
        inventory.objects = answers.rows(&format!("{age}_objects"))?;
        inventory.grants = answers.rows(&format!("{age}_grants"))?;
    }
    Ok(inventories)
}

/// The relation that the caller's SQL means by `name`, as it is now.
pub fn named(transaction: &mut Transaction, name: String) -> Result<Option<RelationState>> {
    let mut batch = Batch::default();
    batch.look_up_about(vec![name], "relation", &relations_sql("$relations"), &["false"]);
    Ok(transaction.send(batch)?.rows("relation")?.pop())
}

fn relations_sql(oids: &str) -> String {
    include_str!("relations.sql").replace("$locked", oids)
}
