//! Indexes that are invalid, redundant or unused, and foreign keys that have none.

use super::{Finding, MEGABYTE, NEVER, Severity, readable_bytes};
use crate::catalog::relations::Relations;
use crate::catalog::structure::{ForeignKey, Index};
use crate::sql::names::{qualified, quote_list};
use serde_json::json;
use std::collections::HashMap;

/// Smaller ones are reported only when this topic is asked for.
const NOTABLE_UNUSED_BYTES: i64 = MEGABYTE;
const NOTABLE_CHILD_ROWS: i64 = 1000;
const WARNING_UNUSED_BYTES: i64 = 100 * MEGABYTE;
const WARNING_CHILD_ROWS: i64 = 100_000;

pub struct Facts<'a> {
    pub relations: &'a Relations,
    pub indexes: &'a [Index],
    pub foreign_keys: &'a [ForeignKey],
    /// When the scan counters were last reset, or None if they are not kept.
    pub counting_since: Option<&'a str>,
}

pub fn findings(facts: &Facts, thorough: bool) -> Vec<Finding> {
    // By topmost parent, since a key declared on partitions is served by the partitions' indexes.
    let mut by_table: HashMap<usize, Vec<&Index>> = HashMap::new();
    for index in facts.indexes {
        facts
            .relations
            .index_of(index.table)
            .into_iter()
            .for_each(|table| by_table.entry(table).or_default().push(index));
    }
    let family =
        |oid| facts.relations.index_of(oid).and_then(|table| by_table.get(&table)).map_or(&[][..], Vec::as_slice);
    let mut findings = Vec::new();
    let mut serving_keys = Vec::new();
    for key in facts.foreign_keys {
        let serving: Vec<&str> =
            family(key.child).iter().filter(|index| serves(index, key)).map(|index| index.name.as_str()).collect();
        if serving.is_empty() {
            findings.extend(
                unindexed(key, facts.relations).filter(|finding| thorough || finding.size >= NOTABLE_CHILD_ROWS),
            );
        }
        serving_keys.extend(serving);
    }
    serving_keys.sort_unstable();
    for index in facts.indexes.iter().filter(|index| !index.inherited && !index.building) {
        let is_unused = index.scans == 0
            && !index.enforces
            && !index.partitioned
            && serving_keys.binary_search(&index.name.as_str()).is_err();
        let unused = || {
            facts
                .counting_since
                .filter(|_| is_unused && (thorough || index.bytes >= NOTABLE_UNUSED_BYTES))
                .map(|since| unused(index, since))
        };
        findings.extend(invalid(index).or_else(|| redundant(index, family(index.table))).or_else(unused));
    }
    findings
}

/// The key's columns lead the index in any order, or a unique index already narrows them to one row.
fn serves(index: &Index, key: &ForeignKey) -> bool {
    let is_in_key = |column: &Option<String>| column.as_ref().is_some_and(|column| key.columns.contains(column));
    let leading = index.columns.iter().take_while(|column| is_in_key(column)).count();
    index.valid && !index.partial && (leading >= key.columns.len() || (index.unique && leading == index.columns.len()))
}

fn unindexed(key: &ForeignKey, relations: &Relations) -> Option<Finding> {
    let table = relations.get(key.child)?;
    let (name, columns) = (qualified(&table.schema, &table.name), quote_list(&key.columns));
    let rows = table.estimated_rows.unwrap_or(0);
    Some(Finding {
        severity: Severity::by(rows, WARNING_CHILD_ROWS, NEVER),
        finding: format!("Unindexed foreign key {name} ({columns}): each delete from its parent scans the table"),
        evidence: json!({"constraint": key.name, "estimated_rows": table.estimated_rows}),
        fix: format!("CREATE INDEX {}ON {name} ({columns});", if table.kind == 'p' { "" } else { "CONCURRENTLY " }),
        size: rows,
    })
}

fn invalid(index: &Index) -> Option<Finding> {
    (!index.valid).then(|| {
        dropping(index, Severity::Warning, "is invalid: no query uses it; create it again if it is wanted".into())
    })
}

/// Of two equal indexes the younger goes, unless only it enforces something.
fn redundant(index: &Index, family: &[&Index]) -> Option<Finding> {
    let position = |wanted: &Index| family.iter().position(|each| each.name == wanted.name);
    let replaces = |other: &&&Index| {
        let alike = other.table == index.table
            && other.valid
            && other.method == index.method
            && other.expressions == index.expressions;
        if other.signature == index.signature {
            let rank = |each: &Index| (!each.primary, !each.enforces, position(each));
            return alike && rank(other) < rank(index) && (other.unique || !index.enforces);
        }
        alike
            && !index.enforces
            && index.method == "btree"
            && other.signature[..other.columns.len()].starts_with(&index.signature)
    };
    let other = family.iter().find(replaces)?;
    Some(match other.signature == index.signature {
        true => dropping(index, Severity::Warning, format!("is a duplicate of {}", other.name)),
        false => dropping(index, Severity::Info, format!("is redundant: {} starts with the same columns", other.name)),
    })
}

fn unused(index: &Index, since: &str) -> Finding {
    let severity = Severity::by(index.bytes, WARNING_UNUSED_BYTES, NEVER);
    dropping(index, severity, format!("is unused on this server since {since}; a standby may still use it"))
}

fn dropping(index: &Index, severity: Severity, verdict: String) -> Finding {
    let concurrently = if index.partitioned { "" } else { "CONCURRENTLY " };
    let note = if index.enforces && index.valid { " -- or DROP CONSTRAINT, if one owns it" } else { "" };
    Finding {
        severity,
        finding: format!("Index {} {verdict}", index.name),
        evidence: json!({"columns": index.columns, "scans": index.scans, "size": readable_bytes(index.bytes)}),
        fix: format!("DROP INDEX {concurrently}{};{note}", index.name),
        size: index.bytes / 100,
    }
}
