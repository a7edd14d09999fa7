//! Finds the objects that DDL may be about to change, from the names in its text. It takes no locks.

use super::description::ObjectClass;
use super::fragments::with_fragments;
use super::oid_array;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;
use std::collections::BTreeSet;

#[derive(Deserialize)]
pub struct NamedObject {
    pub class: ObjectClass,
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub is_table: bool,
    /// It may have a parent or children, or belong to a table.
    pub has_family: bool,
}

/// Objects, and how far to go from them.
#[derive(Default)]
pub struct Seeds {
    pub objects: Vec<u32>,
    pub with_children: Vec<u32>,
    pub with_dependents: Vec<u32>,
    /// All that these hold is added.
    pub schemas: BTreeSet<String>,
    pub rows_at_stake: Vec<u32>,
    /// The rows of the tables that refer to those are at stake too.
    pub empties_referring_tables: bool,
    /// One of those may be a partition that leaves its parent.
    pub locks_parents: bool,
    /// The tables, columns and constraints that are dropped or converted.
    pub lost_names: BTreeSet<String>,
}

#[derive(Deserialize)]
pub struct RelatedObject {
    pub class: ObjectClass,
    pub oid: u32,
    pub is_dependent: bool,
    pub at_stake: Option<TableAtStake>,
}

/// A table whose rows are at stake, and which this role may lock. Its size is an estimate.
#[derive(Deserialize)]
pub struct TableAtStake {
    pub oid: u32,
    pub name: String,
    /// The DDL locks it along with another, or it has no rows of its own.
    pub is_only_locked: bool,
    pub rows: u64,
    pub bytes: u64,
}

/// The objects with one of these names, whose schema is on the caller's search path or among the names too. That path
/// comes second.
pub fn named(transaction: &mut Transaction, names: &BTreeSet<String>) -> Result<(Vec<NamedObject>, Vec<String>)> {
    let mut batch = Batch::default();
    batch.ask_search_path();
    batch.look_up("named", include_str!("named.sql"), &[&text_array(names.iter().map(String::as_str))]);
    let answers = transaction.send(batch)?;
    let (mut objects, path): (Vec<NamedObject>, _) = (answers.rows("named")?, answers.search_path());
    objects.retain(|object| path.contains(&object.schema) || names.contains(&object.schema));
    Ok((objects, path))
}

pub fn related(transaction: &mut Transaction, seeds: &Seeds) -> Result<Vec<RelatedObject>> {
    let params = [
        oid_array(&seeds.objects),
        oid_array(&seeds.with_children),
        oid_array(&seeds.with_dependents),
        text_array(seeds.schemas.iter().map(String::as_str)),
        oid_array(&seeds.rows_at_stake),
        seeds.empties_referring_tables.to_string(),
        seeds.locks_parents.to_string(),
        text_array(seeds.lost_names.iter().map(String::as_str)),
    ];
    let mut batch = Batch::default();
    batch.look_up("related", &with_fragments(include_str!("related.sql")), &params.each_ref().map(String::as_str));
    transaction.send_aside(batch)?.map_or(Ok(Vec::new()), |answers| answers.rows("related"))
}
