//! Where sequences stand.

use crate::db::{Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;
use std::collections::HashMap;

#[derive(Clone, Copy, Deserialize)]
pub struct SequencePosition {
    oid: u32,
    pub last_value: i64,
    pub is_called: bool,
}

/// By oid, for those of these sequences that this role may read.
pub fn read(transaction: &mut Transaction, oids: &[u32]) -> Result<HashMap<u32, SequencePosition>> {
    #[derive(Deserialize)]
    struct Readable {
        oid: u32,
        name: String,
    }
    if oids.is_empty() {
        return Ok(HashMap::new());
    }
    let sql = "SELECT oid::int8, oid::regclass::text AS name FROM pg_class WHERE oid = ANY ($1::oid[]) \
               AND has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')";
    let mut batch = Batch::default();
    for Readable { oid, name } in transaction.look_up(sql, &[&super::oid_array(oids)])? {
        batch.command(format!(
            "SELECT pg_catalog.row_to_json(r) AS position FROM (SELECT {oid} AS oid, last_value, is_called FROM {name}) r"
        ));
    }
    let answers = transaction.send_aside(batch)?.unwrap_or_default();
    answers.each_row("position").map(|row| row.map(|position: SequencePosition| (position.oid, position))).collect()
}
