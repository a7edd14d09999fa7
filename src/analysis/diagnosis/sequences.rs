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
    let Sequence { name, least, most, .. } = sequence;
    let column_most = match sequence.column_type.as_deref() {
        Some("smallint") => i16::MAX.into(),
        Some("integer") => i32::MAX.into(),
        _ => i64::MAX,
    };
    let (start, end) = if sequence.ascending {
        (*least.max(&0), column_most.min(*most))
    } else {
        (*most.min(&0), (-column_most - 1).max(*least))
    };
    let last = sequence.last_value?;
    let percent = ((i128::from(last) - i128::from(start)) * 100)
        .checked_div(i128::from(end) - i128::from(start))?
        .min(100) as i64;
    let mut fixes = Vec::new();
    if let (Some(table), Some(column), true) =
        (&sequence.table, &sequence.column, column_most < i64::MAX && end.unsigned_abs() >= column_most.unsigned_abs())
    {
        fixes.push(format!("ALTER TABLE {table} ALTER {column} TYPE bigint;"));
    }
    if fixes.is_empty() || sequence.type_name != "bigint" {
        fixes.push(format!(
            "ALTER SEQUENCE {name} AS bigint NO {};",
            if sequence.ascending { "MAXVALUE" } else { "MINVALUE" }
        ));
    }
    (percent >= WARNING_PERCENT).then(|| Finding {
        severity: Severity::by(percent, WARNING_PERCENT, CRITICAL_PERCENT),
        finding: format!("Sequence {name} has used {percent}% of its range"),
        // As text, since a JSON reader may round numbers this large.
        evidence: json!({
            "last_value": last.to_string(),
            "limit": end.to_string(),
            "column_type": sequence.column_type,
        }),
        fix: fixes.join(" "),
        size: percent,
    })
}
