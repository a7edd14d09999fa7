//! Sequences that are running out, by their own limit or by that of the column they feed.

use super::{Finding, Severity};
use crate::catalog::health::Sequence;
use serde_json::json;

const WARNING_PERCENT: i64 = 75;
const CRITICAL_PERCENT: i64 = 90;

pub fn findings(sequences: &[Sequence]) -> Vec<Finding> {
    sequences.iter().filter_map(finding).collect()
}

fn finding(sequence: &Sequence) -> Option<Finding> {
    let last = sequence.last_value?;
    let (start, end) = usable_range(sequence);
    // The distance between two bigints can overflow one.
    let used = i128::from(last) - i128::from(start);
    let available = i128::from(end) - i128::from(start);
    let percent = (used * 100).checked_div(available)?.min(100) as i64;
    if percent < WARNING_PERCENT {
        return None;
    }
    Some(Finding {
        severity: Severity::from_thresholds(percent, WARNING_PERCENT, CRITICAL_PERCENT),
        finding: format!("Sequence {} has used {percent}% of its range", sequence.name),
        // As text, since a JSON reader may round numbers this large.
        evidence: json!({
            "last_value": last.to_string(),
            "limit": end.to_string(),
            "column_type": sequence.column_type,
        }),
        fix: widening_sql(sequence, end),
        size: percent,
    })
}

/// Where the sequence starts counting, and the last value that both it and its column can hold.
fn usable_range(sequence: &Sequence) -> (i64, i64) {
    let column_max = column_max(sequence);
    if sequence.ascending {
        return (sequence.least.max(0), sequence.most.min(column_max));
    }
    let column_min = -column_max - 1;
    (sequence.most.min(0), sequence.least.max(column_min))
}

fn column_max(sequence: &Sequence) -> i64 {
    match sequence.column_type.as_deref() {
        Some("smallint") => i16::MAX.into(),
        Some("integer") => i32::MAX.into(),
        _ => i64::MAX,
    }
}

/// Widens the column, the sequence or both, so that values can go past `end`.
fn widening_sql(sequence: &Sequence, end: i64) -> String {
    let column_max = column_max(sequence);
    let is_column_the_limit = column_max < i64::MAX && end.unsigned_abs() >= column_max.unsigned_abs();
    let mut statements = Vec::new();
    if is_column_the_limit && let (Some(table), Some(column)) = (&sequence.table, &sequence.column) {
        statements.push(format!("ALTER TABLE {table} ALTER {column} TYPE bigint;"));
    }
    if statements.is_empty() || sequence.type_name != "bigint" {
        let bound = if sequence.ascending { "MAXVALUE" } else { "MINVALUE" };
        statements.push(format!("ALTER SEQUENCE {} AS bigint NO {bound};", sequence.name));
    }
    statements.join(" ")
}
