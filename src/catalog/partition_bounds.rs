//! The bounds of a table's first and last partitions.

use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct PartitionBound {
    pub name: String,
    pub bound: String,
    pub is_detaching: bool,
    /// How many partitions the table has directly.
    pub total: usize,
    /// The columns that the table is partitioned by.
    pub key: Vec<String>,
}

impl PartitionBound {
    /// `oid` is SQL for the table's oid.
    pub fn ask(batch: &mut Batch, oid: &str) {
        batch.look_up_since(100000, "partition_bounds", &include_str!("partition_bounds.sql").replace("$1", oid), &[]);
    }

    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("partition_bounds")
    }
}
