//! What a relation's columns hold, from a bounded sample. Values come whole or not at all, so that they can be masked.

mod sample;
mod summary;

pub use sample::{Method, Sample, take};
pub use summary::{Keys, MOST_COMMON, Summary};

use super::relations::Relation;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct ReadableColumn {
    pub name: String,
    /// As in `pg_type.typname`, or empty.
    pub built_in_type: String,
    /// Its type has an order that means something to a person.
    pub is_ordered: bool,
}

#[derive(Deserialize)]
pub struct Distinct {
    pub name: String,
    n_distinct: f64,
}

impl Distinct {
    /// The statistics give either a count or, negated, a share of the rows.
    pub fn among(&self, rows: Option<i64>) -> Option<u64> {
        let count = if self.n_distinct > 0.0 { self.n_distinct } else { -self.n_distinct * rows? as f64 };
        Some(count.round() as u64)
    }
}

pub fn readable_columns(transaction: &mut Transaction, relation: &Relation) -> Result<Vec<ReadableColumn>> {
    ask(transaction, include_str!("columns.sql"), relation)?.rows("about")
}

/// What the last ANALYZE made of the whole table, which a sample cannot tell.
pub fn distinct_estimates(transaction: &mut Transaction, relation: &Relation) -> Result<Vec<Distinct>> {
    ask(transaction, include_str!("distinct.sql"), relation)?.rows("about")
}

/// Runs one lookup about the relation. Unlike `Transaction::look_up`, it leaves the sample's time limit in force.
fn ask(transaction: &mut Transaction, sql: &str, relation: &Relation) -> Result<Answers> {
    let mut batch = Batch::default();
    batch.look_up("about", sql, &[&relation.oid.to_string()]);
    transaction.send(batch)
}
