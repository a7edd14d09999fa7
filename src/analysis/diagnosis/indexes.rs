//! Indexes that are invalid, redundant or unused, and foreign keys that have none.

use super::{Finding, MEGABYTE, NEVER, Severity, readable_bytes};
use crate::catalog::relations::Relations;
use crate::catalog::structure::{ForeignKey, Index};
use crate::sql::names::{qualified, quote_list};
use serde_json::json;
use std::collections::{HashMap, HashSet};

/// Smaller ones are reported only when this topic is asked for.
const NOTABLE_UNUSED_BYTES: i64 = MEGABYTE;
const NOTABLE_CHILD_ROWS: i64 = 1000;
const WARNING_UNUSED_BYTES: i64 = 100 * MEGABYTE;
const WARNING_CHILD_ROWS: i64 = 100_000;

pub struct IndexCatalog<'a> {
    pub relations: &'a Relations,
    pub indexes: &'a [Index],
    pub foreign_keys: &'a [ForeignKey],
    /// When the scan counters were last reset, or None if they are not kept.
    pub counting_since: Option<&'a str>,
}

pub fn findings(facts: &IndexCatalog, thorough: bool) -> Vec<Finding> {
    let indexes_by_table = IndexesByTable::new(facts);
    let mut findings = Vec::new();
    let mut needed_by_keys = HashSet::new();
    for key in facts.foreign_keys {
        let mut is_served = false;
        for index in indexes_by_table.get(key.child) {
            if serves(index, key) {
                is_served = true;
                needed_by_keys.insert(&index.name);
            }
        }
        if !is_served {
            findings.extend(unindexed(key, facts.relations, thorough));
        }
    }
    for index in facts.indexes {
        if index.inherited || index.building {
            continue;
        }
        if !index.valid {
            findings.push(invalid(index));
        } else if let Some(finding) = redundant(index, indexes_by_table.get(index.table)) {
            findings.push(finding);
        } else if !needed_by_keys.contains(&index.name) {
            findings.extend(unused(index, facts.counting_since, thorough));
        }
    }
    findings
}

/// A partitioned table shares one list with its partitions, since their indexes can serve its foreign keys.
struct IndexesByTable<'a> {
    relations: &'a Relations,
    /// By position in `Relations::list`.
    lists: HashMap<usize, Vec<&'a Index>>,
}

impl<'a> IndexesByTable<'a> {
    fn new(facts: &IndexCatalog<'a>) -> Self {
        let mut lists: HashMap<usize, Vec<&Index>> = HashMap::new();
        for index in facts.indexes {
            if let Some(table) = facts.relations.index_of(index.table) {
                lists.entry(table).or_default().push(index);
            }
        }
        Self { relations: facts.relations, lists }
    }

    fn get(&self, table_oid: u32) -> &[&'a Index] {
        let Some(table) = self.relations.index_of(table_oid) else { return &[] };
        self.lists.get(&table).map_or(&[], Vec::as_slice)
    }
}

/// Whether the index finds the rows that refer to one parent. It does if it starts with the key's columns, in any
/// order, or if it is unique over some of them.
fn serves(index: &Index, key: &ForeignKey) -> bool {
    if !index.valid || index.partial {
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

fn unindexed(key: &ForeignKey, relations: &Relations, thorough: bool) -> Option<Finding> {
    let table = relations.get(key.child)?;
    let rows = table.estimated_rows.unwrap_or(0);
    if !thorough && rows < NOTABLE_CHILD_ROWS {
        return None;
    }
    let (name, columns) = (qualified(&table.schema, &table.name), quote_list(&key.columns));
    let concurrently = if table.kind == 'p' { "" } else { "CONCURRENTLY " };
    Some(Finding {
        severity: Severity::from_thresholds(rows, WARNING_CHILD_ROWS, NEVER),
        finding: format!("Unindexed foreign key {name} ({columns}): each delete from its parent scans the table"),
        evidence: json!({"constraint": key.name, "estimated_rows": table.estimated_rows}),
        fix: format!("CREATE INDEX {concurrently}ON {name} ({columns});"),
        size: rows,
    })
}

fn invalid(index: &Index) -> Finding {
    advise_drop(index, Severity::Warning, "is invalid: no query uses it; create it again if it is wanted")
}

/// `siblings` are all the indexes of the same table, oldest first.
fn redundant(index: &Index, siblings: &[&Index]) -> Option<Finding> {
    let other = siblings.iter().find(|other| replaces(other, index, siblings))?;
    if other.signature == index.signature {
        return Some(advise_drop(index, Severity::Warning, &format!("is a duplicate of {}", other.name)));
    }
    Some(advise_drop(index, Severity::Info, &format!("is redundant: {} starts with the same columns", other.name)))
}

/// Whether `other` does all that `index` does, and is the one to keep.
fn replaces(other: &Index, index: &Index, siblings: &[&Index]) -> bool {
    let is_comparable = other.table == index.table
        && other.valid
        && other.method == index.method
        && other.expressions == index.expressions;
    if !is_comparable {
        return false;
    }
    if other.signature == index.signature {
        return keep_order(other, siblings) < keep_order(index, siblings) && (other.unique || !index.enforces);
    }
    !index.enforces && index.method == "btree" && other.signature[..other.columns.len()].starts_with(&index.signature)
}

/// Of two equal indexes, the one that sorts first is kept: a primary key, then a constraint, then the older.
fn keep_order(index: &Index, siblings: &[&Index]) -> (bool, bool, Option<usize>) {
    let position = siblings.iter().position(|sibling| sibling.name == index.name);
    (!index.primary, !index.enforces, position)
}

fn unused(index: &Index, counting_since: Option<&str>, thorough: bool) -> Option<Finding> {
    let since = counting_since?;
    // A constraint is at work without any scan, and a partitioned index's scans are counted on its partitions.
    if index.scans != 0 || index.enforces || index.partitioned {
        return None;
    }
    if !thorough && index.bytes < NOTABLE_UNUSED_BYTES {
        return None;
    }
    let severity = Severity::from_thresholds(index.bytes, WARNING_UNUSED_BYTES, NEVER);
    Some(advise_drop(index, severity, &format!("is unused on this server since {since}; a standby may still use it")))
}

fn advise_drop(index: &Index, severity: Severity, verdict: &str) -> Finding {
    let concurrently = if index.partitioned { "" } else { "CONCURRENTLY " };
    let note = if index.enforces && index.valid { " -- or DROP CONSTRAINT, if one owns it" } else { "" };
    Finding {
        severity,
        finding: format!("Index {} {verdict}", index.name),
        evidence: json!({"columns": index.columns, "scans": index.scans, "size": readable_bytes(index.bytes)}),
        fix: format!("DROP INDEX {concurrently}{};{note}", index.name),
        // Unindexed keys are sized in rows, and a row is taken as 100 bytes so that both sort together.
        size: index.bytes / 100,
    }
}
