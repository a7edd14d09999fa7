//! Sequences with their values, read without holding a lock on each of them at once.

use crate::catalog::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;
use std::collections::HashMap;

/// Values below this are far from the end of any column, since even a smallint holds twice as much.
const LARGE_VALUE: u64 = 1 << 14;

#[derive(Deserialize)]
pub struct Sequence {
    pub oid: u32,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub least: i64,
    pub most: i64,
    pub ascending: bool,
    pub readable: bool,
    pub last_value: Option<i64>,
    /// The columns narrower than bigint that hold its values. Loaded only once those are large.
    #[serde(default)]
    pub columns: Vec<SequenceColumn>,
}

#[derive(Deserialize)]
pub struct SequenceColumn {
    pub sequence: u32,
    pub table: String,
    pub column: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// What keeps PostgreSQL from changing the column's type, such as a view.
    pub obstacles: Vec<String>,
}

#[derive(Deserialize)]
struct LastValue {
    oid: u32,
    last_value: Option<i64>,
}

/// Only the end of a transaction frees the lock on a sequence, so each few get a transaction of their own.
pub(super) fn values_batch(transaction: &Transaction, sequences: &[Sequence], most_locks: usize) -> Batch {
    let readable: Vec<u32> = sequences.iter().filter(|each| each.readable).map(|each| each.oid).collect();
    let mut batch = Batch::default();
    for (position, oids) in readable.chunks(most_locks.max(1)).enumerate() {
        if position > 0 {
            batch.append(transaction.renewal());
        }
        batch.look_up("sequence_values", include_str!("sequence_values.sql"), &[&oid_array(oids)]);
    }
    batch
}

/// Adds the values, from the answers to `values_batch`, and the columns.
pub(super) fn complete(transaction: &mut Transaction, sequences: &mut [Sequence], answers: &Answers) -> Result<()> {
    let mut by_oid: HashMap<u32, &mut Sequence> = sequences.iter_mut().map(|each| (each.oid, each)).collect();
    let mut large = Vec::new();
    for LastValue { oid, last_value } in answers.rows("sequence_values")? {
        if let Some(sequence) = by_oid.get_mut(&oid) {
            sequence.last_value = last_value;
        }
        if last_value.is_some_and(|value| value.unsigned_abs() >= LARGE_VALUE) {
            large.push(oid);
        }
    }
    if large.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::default();
    batch.look_up("sequence_columns", include_str!("sequence_columns.sql"), &[&oid_array(&large)]);
    for column in transaction.send(batch)?.rows::<SequenceColumn>("sequence_columns")? {
        if let Some(sequence) = by_oid.get_mut(&column.sequence) {
            sequence.columns.push(column);
        }
    }
    Ok(())
}
