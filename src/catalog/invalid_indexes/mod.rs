//! What concurrent commands have left unfinished, or are still working on: invalid indexes and pending detaches.

use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::command::{IndexBuild, Name};
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct InvalidIndexes {
    /// Another session holds or awaits the lock that a concurrent build takes.
    pub is_busy: bool,
    pub indexes: Vec<InvalidIndex>,
}

#[derive(Deserialize)]
pub struct InvalidIndex {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub bare_name: String,
    pub may_be_building: bool,
}

/// Those on the tables that `build` works on. It locks none of them.
pub fn around(transaction: &mut Transaction, build: &IndexBuild) -> Result<InvalidIndexes> {
    let (relations, schema) = match build {
        IndexBuild::New { table: name, .. } | IndexBuild::Again(name) => (vec![name.sql()], ""),
        IndexBuild::AgainInSchema(schema) => (Vec::new(), schema.last()),
    };
    let mut batch = Batch::default();
    batch.look_up_about(relations, "invalid", include_str!("indexes.sql"), &[schema]);
    Ok(transaction.send(batch)?.rows("invalid")?.pop().unwrap_or_default())
}

/// Both are qualified and quoted.
#[derive(Deserialize)]
pub struct PendingDetach {
    pub parent: String,
    pub partition: String,
}

pub fn pending_detach(transaction: &mut Transaction, partition: &Name) -> Result<Option<PendingDetach>> {
    if transaction.facts().version < 140000 {
        return Ok(None);
    }
    let mut batch = Batch::default();
    batch.look_up_about(vec![partition.sql()], "pending", include_str!("pending_detach.sql"), &[]);
    Ok(transaction.send(batch)?.rows("pending")?.pop())
}
