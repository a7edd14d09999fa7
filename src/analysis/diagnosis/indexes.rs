//! Indexes that are invalid, redundant or unused. All of the advice can be followed at once: an index is called
//! redundant only because of another that is to be kept.

use super::foreign_keys::serving_indexes;
use super::schema::IndexedTables;
use super::{Finding, LEAST_ROWS, MEGABYTE, NEVER, Severity, comment, readable_bytes};
use crate::catalog::health::{ReferringKey, TableStatistics};
use crate::catalog::structure::Index;
use serde_json::json;
use std::cmp::Reverse;

pub const DAY_SECONDS: i64 = 86_400;
/// No index is called unused on fewer days of statistics than this, since a weekly job may need it.
pub const LEAST_STATISTICS_DAYS: i64 = 7;
/// A smaller unused index is reported only when this topic is asked for.
const NOTABLE_UNUSED_BYTES: i64 = MEGABYTE;
const WARNING_UNUSED_BYTES: i64 = 100 * MEGABYTE;
/// Queries that use an index would be slowed by moving to one that is more than this many times its size.
const MAX_REPLACEMENT_SIZE_RATIO: i64 = 2;

#[derive(Default)]
pub struct IndexReview<'a> {
    pub invalid: Vec<Finding>,
    pub redundant: Vec<Finding>,
    /// Sound indexes that were never scanned. `unused` makes a finding of one, if the statistics are old enough.
    pub unscanned: Vec<&'a Index>,
}

pub fn review<'a>(schema: &IndexedTables<'a>, tables: &'a [TableStatistics], keys: &[ReferringKey]) -> IndexReview<'a> {
    let serving = serving_indexes(schema, keys);
    let mut review = IndexReview::default();
    for table in tables {
        let indexes = schema.indexes_of(table);
        // An index is also invalid while it is being built.
        for index in indexes.iter().filter(|index| !index.valid && !index.partitioned && !table.in_maintenance) {
            review.invalid.push(invalid(schema, index, indexes));
        }
        if schema.rows(table) < LEAST_ROWS || awaits_attachment(schema, table) {
            continue;
        }
        let mut kept: Vec<&Index> = Vec::new();
        for index in best_first(schema, indexes) {
            if let Some(other) = kept.iter().find(|other| replaces(schema, other, index)) {
                review.redundant.push(redundant(schema, index, other));
                continue;
            }
            kept.push(index);
            // An index that enforces a constraint or serves a foreign key is needed even if it was never scanned.
            let is_idle = index.scans == 0 && !index.enforces && !serving.contains(&index.oid);
            if is_idle && !index.partitioned && !must_stay(schema, index) {
                review.unscanned.push(index);
            }
        }
    }
    review
}

pub fn is_notable(index: &Index) -> bool {
    index.bytes >= NOTABLE_UNUSED_BYTES
}

pub fn unused(schema: &IndexedTables, index: &Index, days: i64, has_replicas: bool) -> Finding {
    let severity = Severity::from_thresholds(index.bytes, WARNING_UNUSED_BYTES, NEVER);
    let verdict = format!("is unused in {days} days of statistics; keep it if it is newer than that");
    let mut finding = advise_drop(schema, index, severity, &verdict);
    if has_replicas {
        finding.fix = comment(&format!("each standby counts its own scans; if none uses it: {}", finding.fix));
    }
    finding
}

/// After CREATE INDEX ON ONLY, the parent's index is invalid until one from each partition has been attached.
fn awaits_attachment<'a>(schema: &IndexedTables<'a>, table: &'a TableStatistics) -> bool {
    schema.lineage(table).flat_map(|each| schema.indexes_of(each)).any(|index| index.partitioned && !index.valid)
}

fn must_stay(schema: &IndexedTables, index: &Index) -> bool {
    index.parent.is_some() || schema.usage(index).required
}

/// The valid indexes, ordered so that each comes after all those that could replace it.
fn best_first<'a>(schema: &IndexedTables, indexes: &[&'a Index]) -> Vec<&'a Index> {
    let mut valid: Vec<&Index> = indexes.iter().copied().filter(|index| index.valid).collect();
    valid.sort_by_cached_key(|index| {
        Reverse((index.columns.len(), must_stay(schema, index), index.enforces, schema.usage(index).scans))
    });
    valid
}

/// Whether `other` does all that `index` does.
fn replaces(schema: &IndexedTables, other: &Index, index: &Index) -> bool {
    if !is_comparable(other, index) || must_stay(schema, index) {
        return false;
    }
    let (usage, other_usage) = (schema.usage(index), schema.usage(other));
    // An index in use never gives way to one that may be dropped as unused.
    if usage.scans > 0 && other_usage.scans == 0 && !other.enforces && !must_stay(schema, other) {
        return false;
    }
    if other.signature == index.signature {
        return !index.enforces || other.rules == index.rules;
    }
    let is_prefix = index.method == "btree" && other.signature[..other.columns.len()].starts_with(&index.signature);
    is_prefix && !index.enforces && (usage.scans == 0 || other_usage.bytes <= usage.bytes * MAX_REPLACEMENT_SIZE_RATIO)
}

fn is_comparable(other: &Index, index: &Index) -> bool {
    other.method == index.method && other.expressions == index.expressions && other.options == index.options
}

fn invalid(schema: &IndexedTables, index: &Index, siblings: &[&Index]) -> Finding {
    let has_valid_twin = siblings.iter().any(|other| {
        other.valid && is_comparable(other, index) && other.signature == index.signature && other.rules == index.rules
    });
    let enforces_alone = index.enforces && index.ready && !has_valid_twin;
    if !enforces_alone && !must_stay(schema, index) {
        let verdict = "is invalid: no query uses it; create it again if it is wanted";
        return advise_drop(schema, index, Severity::Warning, verdict);
    }
    let verdict = "is invalid: no query uses it, but the table's rules depend on it";
    let fix = format!("REINDEX INDEX {}; -- locks the table while it runs", index.name);
    Finding { fix, ..advise_drop(schema, index, Severity::Warning, verdict) }
}

fn redundant(schema: &IndexedTables, index: &Index, other: &Index) -> Finding {
    if other.signature == index.signature {
        return advise_drop(schema, index, Severity::Warning, &format!("is a duplicate of {}", other.name));
    }
    advise_drop(schema, index, Severity::Info, &format!("is redundant: {} starts with the same columns", other.name))
}

fn advise_drop(schema: &IndexedTables, index: &Index, severity: Severity, verdict: &str) -> Finding {
    let usage = schema.usage(index);
    let concurrently = if index.partitioned { "" } else { "CONCURRENTLY " };
    Finding {
        severity,
        finding: format!("Index {} {verdict}", index.name),
        evidence: json!({"columns": index.columns, "scans": usage.scans, "size": readable_bytes(usage.bytes)}),
        fix: format!("DROP INDEX {concurrently}{};", index.name),
        // Unindexed keys are sized in rows, and a row is taken as 100 bytes so that both sort together.
        size: usage.bytes / 100,
        ..Finding::default()
    }
}
