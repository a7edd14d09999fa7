//! Sequences that are running out, by their own limit or by that of a column that holds their values, and those that
//! are behind their column.

use super::{Finding, Severity, comment};
use crate::catalog::health::{KeyEnd, Sequence, SequenceColumn, SequenceKey};
use crate::sql::names::quote_text;
use serde_json::json;
use std::collections::BTreeSet;

const WARNING_PERCENT: i64 = 75;
const CRITICAL_PERCENT: i64 = 90;
const REWRITES: &str = "It rewrites each table under an exclusive lock; pg_migrate's review gives an online way. \
                        A call that passes the column to a function of the old type will fail, so widen those too.";

pub fn findings(sequences: &[Sequence]) -> Vec<Finding> {
    let behind = sequences.iter().flat_map(|sequence| sequence.keys.iter().filter_map(|key| behind(sequence, key)));
    sequences.iter().filter_map(finding).chain(behind).collect()
}

fn behind(sequence: &Sequence, key: &SequenceKey) -> Option<Finding> {
    let KeyEnd { reached, first_ahead, highest, .. } = key.end.as_ref()?;
    let (reached, first_ahead, highest) = ((*reached)?, (*first_ahead)?, (*highest)?);
    let (SequenceKey { table, column, .. }, name) = (key, quote_text(&sequence.name));
    let is_next = first_ahead - 1 == reached;
    let when = if is_next { "the next insert fails" } else { "a later insert may fail" };
    Some(Finding {
        severity: if is_next { Severity::Critical } else { Severity::Warning },
        finding: format!("Sequence {} is behind {table}.{column}, so {when} with a duplicate key", sequence.name),
        evidence: json!({
            "last_value": reached.to_string(), "next_in_column": first_ahead.to_string(),
            "highest_in_column": highest.to_string(),
        }),
        fix: format!("SELECT setval({name}, greatest(max({column}), nextval({name}))) FROM {table};"),
        ..Finding::default()
    })
}

fn finding(sequence: &Sequence) -> Option<Finding> {
    let last = sequence.last_value?;
    let (start, end) = usable_range(sequence);
    let percent = percent_used(last, (start, end))?;
    if percent < WARNING_PERCENT {
        return None;
    }
    let fix = widening_sql(sequence, last);
    Some(Finding {
        severity: Severity::from_thresholds(percent, WARNING_PERCENT, CRITICAL_PERCENT),
        finding: format!("Sequence {} has used {percent}% of its range", sequence.name),
        // As text, since a JSON reader may round numbers this large.
        evidence: json!({
            "last_value": last.to_string(),
            "limit": end.to_string(),
            "column_type": sequence.columns.iter().min_by_key(|column| type_max(column)).map(|column| &column.type_name),
        }),
        note: fix.contains("ALTER TABLE").then_some(REWRITES),
        fix,
        size: percent,
        ..Finding::default()
    })
}

fn percent_used(last: i64, (start, end): (i64, i64)) -> Option<i64> {
    // The distance between two bigints can overflow one.
    let used = i128::from(last) - i128::from(start);
    let available = i128::from(end) - i128::from(start);
    Some((used * 100).checked_div(available)?.min(100) as i64)
}

/// Where the sequence starts counting, and where it ends.
fn own_range(sequence: &Sequence) -> (i64, i64) {
    if sequence.ascending { (sequence.least.max(0), sequence.most) } else { (sequence.most.min(0), sequence.least) }
}

/// The sequence's own range, cut at the last value that all its columns can hold.
fn usable_range(sequence: &Sequence) -> (i64, i64) {
    let ((start, end), column_max) = (own_range(sequence), column_max(sequence));
    (start, end.clamp(-column_max - 1, column_max))
}

fn column_max(sequence: &Sequence) -> i64 {
    sequence.columns.iter().map(type_max).min().unwrap_or(i64::MAX)
}

fn type_max(column: &SequenceColumn) -> i64 {
    if column.type_name == "smallint" { i16::MAX.into() } else { i32::MAX.into() }
}

/// Widens the columns and then the sequence, so that no value appears before every column can hold it.
fn widening_sql(sequence: &Sequence, last: i64) -> String {
    let (mut statements, mut obstacles) = (Vec::new(), BTreeSet::new());
    for column in &sequence.columns {
        // A column that is far from its end need not be rewritten.
        if i128::from(last).abs() * 100 >= i128::from(type_max(column) * WARNING_PERCENT) {
            statements.push(format!("ALTER TABLE {} ALTER {} TYPE bigint;", column.table, column.column));
            obstacles.extend(column.obstacles.iter().map(String::as_str));
        }
    }
    let rewrites = !statements.is_empty();
    if percent_used(last, own_range(sequence)).is_some_and(|percent| percent >= WARNING_PERCENT) {
        if sequence.most == i64::MAX && sequence.ascending || sequence.least == i64::MIN && !sequence.ascending {
            return "-- no integer type is wider; the keys must be renumbered".into();
        }
        let bound = if sequence.ascending { "MAXVALUE" } else { "MINVALUE" };
        statements.push(format!("ALTER SEQUENCE {} AS bigint NO {bound};", sequence.name));
    }
    let sql = statements.join(" ");
    if !obstacles.is_empty() {
        return comment(&format!("{} must be rebuilt around this: {sql}", Vec::from_iter(obstacles).join(", ")));
    }
    if rewrites { sql + " -- on logical subscribers first" } else { sql }
}
