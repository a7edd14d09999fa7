//! Sequences with their values, read without holding a lock on each of them at once.

use super::Overview;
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
    #[serde(default)]
    pub keys: Vec<SequenceKey>,
}

/// A unique column that takes a sequence's values.
#[derive(Deserialize)]
pub struct SequenceKey {
    sequence: u32,
    pub table: String,
    pub column: String,
    /// Reading it locks the sequence, the table and each index.
    locks: usize,
    selects_sequence: bool,
    /// This role can read all its rows, and would not have to wait.
    is_open: bool,
    /// None if it was not read.
    pub end: Option<KeyEnd>,
}

#[derive(Deserialize)]
pub struct KeyEnd {
    position: usize,
    /// The sequence gives only values above this.
    pub reached: Option<i64>,
    /// The column's least value above that.
    pub first_ahead: Option<i64>,
    pub highest: Option<i64>,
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
pub(super) fn values_batch(transaction: &Transaction, sequences: &[Sequence], overview: &Overview) -> Batch {
    let readable: Vec<u32> = sequences.iter().filter(|each| each.readable).map(|each| each.oid).collect();
    let mut batch = Batch::default();
    for (position, oids) in readable.chunks(overview.locks_per_transaction.max(1)).enumerate() {
        if position > 0 {
            batch.append(transaction.renewal());
        }
        batch.look_up("sequence_values", include_str!("sequence_values.sql"), &[&oid_array(oids)]);
    }
    if !readable.is_empty() {
        batch.look_up("sequence_keys", &include_str!("sequence_keys.sql").replace("{locks}", overview.locks()), &[]);
    }
    batch
}

/// The sequence is read after the statement's snapshot is taken, so a row that is inserted meanwhile is not ahead of it.
fn end_sql(position: usize, sequence: &Sequence, key: &SequenceKey) -> String {
    let SequenceKey { table, column, .. } = key;
    // The function gives NULL for a sequence that is new or has been restarted.
    let reached = if key.selects_sequence {
        format!("last_value - (NOT is_called AND last_value > {})::int FROM {}", -i64::MAX, sequence.name)
    } else {
        format!("pg_sequence_last_value({})", sequence.oid)
    };
    format!(
        "SELECT {position} AS position, reached, (SELECT pg_catalog.max(t.{column}) FROM ONLY {table} t) AS highest, \
         (SELECT min(t.{column}) FROM ONLY {table} t WHERE t.{column} > s.reached) AS first_ahead \
         FROM (SELECT {reached} OFFSET 0) s(reached)"
    )
}

/// Reads the end of each key's index, a few in each transaction.
fn ends_batch(transaction: &Transaction, mut reads: &[(usize, String)], most_locks: usize) -> Batch {
    let mut batch = Batch::default();
    while !reads.is_empty() {
        let mut locks = 0;
        let fitting = reads.iter().take_while(|(more, _)| {
            locks += more;
            locks <= most_locks
        });
        let (now, later) = reads.split_at(fitting.count().max(1));
        batch.append(transaction.renewal());
        batch.command("SET LOCAL enable_seqscan = off");
        batch.command("SET LOCAL enable_indexscan = on");
        batch.look_up("key_ends", &Vec::from_iter(now.iter().map(|(_, sql)| sql.as_str())).join(" UNION ALL "), &[]);
        reads = later;
    }
    batch
}

/// Adds the values, from the answers to `values_batch`, the columns and the keys.
pub(super) fn complete(
    transaction: &mut Transaction,
    sequences: &mut [Sequence],
    answers: &Answers,
    overview: &Overview,
) -> Result<()> {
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
    let mut keys: Vec<SequenceKey> = answers.rows("sequence_keys")?;
    keys.retain(|key| by_oid.get(&key.sequence).is_some_and(|sequence| sequence.readable));
    let open = keys.iter().enumerate().filter(|(_, key)| key.is_open && overview.sees_locks);
    let reads = Vec::from_iter(open.map(|(position, key)| (key.locks, end_sql(position, by_oid[&key.sequence], key))));
    let mut batch = Batch::default();
    if !large.is_empty() {
        batch.look_up("sequence_columns", include_str!("sequence_columns.sql"), &[&oid_array(&large)]);
    }
    batch.append(ends_batch(transaction, &reads, overview.locks_per_transaction));
    let (mut columns, mut ends) = (Vec::new(), Vec::new());
    if !large.is_empty() || !reads.is_empty() {
        let answers = transaction.send(batch)?;
        (columns, ends) = (answers.rows::<SequenceColumn>("sequence_columns")?, answers.rows::<KeyEnd>("key_ends")?);
    }
    for end in ends {
        let key = &mut keys[end.position];
        key.end = Some(end);
    }
    for key in keys {
        if let Some(sequence) = by_oid.get_mut(&key.sequence) {
            sequence.keys.push(key);
        }
    }
    for column in columns {
        if let Some(sequence) = by_oid.get_mut(&column.sequence) {
            sequence.columns.push(column);
        }
    }
    Ok(())
}
