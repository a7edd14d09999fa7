//! Indexes that are invalid, redundant or unused. All of the advice can be followed at once: an index goes only in
//! favour of one that stays.

use super::foreign_keys::serving_indexes;
use super::schema::Schema;
use super::{Finding, LEAST_ROWS, MEGABYTE, NEVER, Severity, comment, readable_bytes};
use crate::catalog::health::{ReferringKey, TableStatistics};
use crate::catalog::structure::Index;
use serde_json::json;
use std::cmp::Reverse;

pub const DAY_SECONDS: i64 = 86_400;
/// Weekly jobs need indexes too.
pub const LEAST_STATISTICS_DAYS: i64 = 7;
/// Smaller ones are reported only when this topic is asked for.
const NOTABLE_UNUSED_BYTES: i64 = MEGABYTE;
const WARNING_UNUSED_BYTES: i64 = 100 * MEGABYTE;
/// Queries that use an index would be slowed by moving to one that is more than this many times its size.
const MOST_GROWTH: i64 = 2;

/// Indexes with nothing wrong but that they were never scanned are left to `unused`.
#[derive(Default)]
pub struct Review<'a> {
    pub invalid: Vec<Finding>,
    pub redundant: Vec<Finding>,
    pub unscanned: Vec<&'a Index>,
}

pub fn review<'a>(schema: &Schema<'a>, tables: &'a [TableStatistics], keys: &[ReferringKey]) -> Review<'a> {
    let serving = serving_indexes(schema, keys);
    let mut review = Review::default();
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
            // A constraint is at work without any scan.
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

pub fn unused(schema: &Schema, index: &Index, days: i64, has_replicas: bool) -> Finding {
    let severity = Severity::from_thresholds(index.bytes, WARNING_UNUSED_BYTES, NEVER);
    let verdict = format!("is unused in {days} days of statistics; keep it if it is newer than that");
    let mut finding = advise_drop(schema, index, severity, &verdict);
    if has_replicas {
        finding.fix = comment(&format!("each standby counts its own scans; if none uses it: {}", finding.fix));
    }
    finding
}

/// After CREATE INDEX ON ONLY, the parent's index is invalid until one from each partition has been attached.
fn awaits_attachment<'a>(schema: &Schema<'a>, table: &'a TableStatistics) -> bool {
    schema.lineage(table).flat_map(|each| schema.indexes_of(each)).any(|index| index.partitioned && !index.valid)
}

fn must_stay(schema: &Schema, index: &Index) -> bool {
    index.parent.is_some() || schema.usage(index).required
}

/// The valid indexes, each after all that could replace it.
fn best_first<'a>(schema: &Schema, indexes: &[&'a Index]) -> Vec<&'a Index> {
    let mut valid: Vec<&Index> = indexes.iter().copied().filter(|index| index.valid).collect();
    valid.sort_by_cached_key(|index| {
        Reverse((index.columns.len(), must_stay(schema, index), index.enforces, schema.usage(index).scans))
    });
    valid
}

/// Whether `other` does all that `index` does.
fn replaces(schema: &Schema, other: &Index, index: &Index) -> bool {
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
    is_prefix && !index.enforces && (usage.scans == 0 || other_usage.bytes <= usage.bytes * MOST_GROWTH)
}

fn is_comparable(other: &Index, index: &Index) -> bool {
    other.method == index.method && other.expressions == index.expressions && other.options == index.options
}

fn invalid(schema: &Schema, index: &Index, siblings: &[&Index]) -> Finding {
    let has_valid_twin = siblings.iter().any(|other| {
        other.valid && is_comparable(other, index) && other.signature == index.signature && other.rules == index.rules
    });
    let is_at_work = index.enforces && index.ready && !has_valid_twin;
    if !is_at_work && !must_stay(schema, index) {
        let verdict = "is invalid: no query uses it; create it again if it is wanted";
        return advise_drop(schema, index, Severity::Warning, verdict);
    }
    let verdict = "is invalid: no query uses it, but the table's rules depend on it";
    let fix = format!("REINDEX INDEX {}; -- locks the table while it runs", index.name);
    Finding { fix, ..advise_drop(schema, index, Severity::Warning, verdict) }
}

fn redundant(schema: &Schema, index: &Index, other: &Index) -> Finding {
    if other.signature == index.signature {
        return advise_drop(schema, index, Severity::Warning, &format!("is a duplicate of {}", other.name));
    }
    advise_drop(schema, index, Severity::Info, &format!("is redundant: {} starts with the same columns", other.name))
}

fn advise_drop(schema: &Schema, index: &Index, severity: Severity, verdict: &str) -> Finding {
    let usage = schema.usage(index);
    let concurrently = if index.partitioned { "" } else { "CONCURRENTLY " };
    Finding {
        severity,
        finding: format!("Index {} {verdict}", index.name),
        evidence: json!({"columns": index.columns, "scans": usage.scans, "size": readable_bytes(usage.bytes)}),
        fix: format!("DROP INDEX {concurrently}{};", index.name),
        // Unindexed keys are sized in rows, and a row is taken as 100 bytes so that both sort together.
        size: usage.bytes / 100,
    }
}
