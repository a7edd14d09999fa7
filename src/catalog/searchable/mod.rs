//! The relations and columns in which a value can be looked for. It takes no lock on a table.

use super::fragments::with_fragments;
use super::oid_array;
use super::relations::LimitedAccess;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;
use std::collections::{HashMap, HashSet};

/// The user's relations by oid, partitions included. A materialized view that was never filled is left out.
pub struct SearchableRelations(HashMap<u32, SearchableRelation>);

#[derive(Deserialize)]
pub struct SearchableRelation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// `pg_class.relkind`.
    pub kind: char,
    pub children: Vec<u32>,
    pub pages: u64,
    /// Row security limits what this role sees of it.
    pub policies_apply: bool,
    pub access: Option<LimitedAccess>,
}

#[derive(Deserialize)]
pub struct SearchableColumn {
    relation: u32,
    pub name: String,
    /// This and `category` are those of the type below all domains and arrays.
    pub type_name: String,
    pub category: char,
    pub is_built_in: bool,
    /// How many array types lie above that type.
    pub arrays: u32,
    /// For a column of the primary key, or else of the narrowest unique one: how many columns that key has.
    pub key_width: Option<usize>,
}

impl SearchableRelations {
    pub fn ask(batch: &mut Batch) {
        batch.look_up("searchable", &with_fragments(include_str!("relations.sql")), &[]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let by_oid = answers.each_row::<SearchableRelation>("searchable").map(|row| row.map(|it| (it.oid, it)));
        by_oid.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, oid: u32) -> Option<&SearchableRelation> {
        self.0.get(&oid)
    }

    /// The relation, and then all that are below it.
    pub fn family(&self, oid: u32) -> Vec<&SearchableRelation> {
        let (mut family, mut pending, mut seen) = (Vec::new(), vec![oid], HashSet::new());
        while let Some(oid) = pending.pop() {
            if let Some(relation) = self.get(oid).filter(|_| seen.insert(oid)) {
                family.push(relation);
                pending.extend(relation.children.iter().rev());
            }
        }
        family
    }
}

pub fn ask_encoding(batch: &mut Batch) {
    batch.look_up("encoding", "SELECT getdatabaseencoding() = 'UTF8' AS is_unicode", &[]);
}

pub fn is_unicode(answers: &Answers) -> Result<bool> {
    Ok(answers.row::<serde_json::Value>("encoding")?["is_unicode"] == true)
}

/// Each relation's readable columns, in order.
pub fn columns(transaction: &mut Transaction, oids: &[u32]) -> Result<HashMap<u32, Vec<SearchableColumn>>> {
    let mut columns: HashMap<u32, Vec<SearchableColumn>> = HashMap::new();
    for column in transaction.look_up::<SearchableColumn>(include_str!("columns.sql"), &[&oid_array(oids)])? {
        columns.entry(column.relation).or_default().push(column);
    }
    Ok(columns)
}
