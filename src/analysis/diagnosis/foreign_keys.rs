//! Foreign keys that have no index.

use super::schema::IndexedTables;
use super::{Finding, LEAST_ROWS, NEVER, Severity};
use crate::catalog::health::ReferringKey;
use crate::catalog::structure::Index;
use crate::sql::names::quote_list;
use serde_json::json;
use std::collections::{HashMap, HashSet};

const WARNING_ROWS: i64 = 100_000;

/// `keys` come widest first, so that one advised index can serve several.
pub fn findings(schema: &IndexedTables, keys: &[ReferringKey]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut advised: HashMap<u32, Vec<&[String]>> = HashMap::new();
    for key in keys {
        let Some(table) = schema.table(key.table) else { continue };
        let mut rows = 0;
        for leaf in schema.leaves(table) {
            if !schema.indexes_of(leaf).iter().any(|index| serves(index, key)) {
                rows += schema.rows(leaf);
            }
        }
        let advised = advised.entry(key.table).or_default();
        if rows < LEAST_ROWS || advised.iter().any(|columns| columns.starts_with(&key.columns)) {
            continue;
        }
        advised.push(&key.columns);
        let (name, columns) = (&table.name, quote_list(&key.columns));
        let concurrently = if table.partitioned { "" } else { "CONCURRENTLY " };
        findings.push(Finding {
            severity: Severity::from_thresholds(rows, WARNING_ROWS, NEVER),
            finding: format!("Unindexed foreign key {name} ({columns}): each delete from its parent scans the table"),
            evidence: json!({"constraint": key.name, "estimated_rows": rows}),
            fix: format!("CREATE INDEX {concurrently}ON {name} ({columns});"),
            size: rows,
            ..Finding::default()
        });
    }
    findings
}

/// The oids of the indexes that serve a key.
pub(super) fn serving_indexes(schema: &IndexedTables, keys: &[ReferringKey]) -> HashSet<u32> {
    let mut serving = HashSet::new();
    for key in keys {
        let Some(table) = schema.table(key.table) else { continue };
        for leaf in schema.leaves(table) {
            serving.extend(schema.indexes_of(leaf).iter().filter(|index| serves(index, key)).map(|index| index.oid));
        }
    }
    serving
}

/// Whether the index finds the rows that refer to one parent. It does if it starts with the key's columns, in any
/// order, or if it is unique over some of them. It may leave out rows whose key is null, since they refer to none.
fn serves(index: &Index, key: &ReferringKey) -> bool {
    let skips_only_nulls =
        index.not_null_columns.as_ref().is_some_and(|columns| columns.iter().all(|name| key.columns.contains(name)));
    if !index.valid || (index.partial && !skips_only_nulls) {
        return false;
    }
    let mut leading_key_columns = 0;
    for column in &index.columns {
        match column {
            Some(name) if key.columns.contains(name) => leading_key_columns += 1,
            _ => break,
        }
    }
    leading_key_columns >= key.columns.len() || (index.unique && leading_key_columns == index.columns.len())
}
