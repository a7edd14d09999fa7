//! Statements that are slow on average, or that take most of the time by being run often.

use super::causes::Condition;
use super::{Finding, NEVER, Severity};
use crate::catalog::health::StatementStatistics;
use serde_json::json;

const SLOW_MILLISECONDS: f64 = 500.0;
const DOMINANT_PERCENT: i64 = 50;
/// A dominant statement must also reach these two, since even on an idle server some statement has the largest share.
const DOMINANT_CALLS: i64 = 100;
const DOMINANT_MILLISECONDS: i64 = 100;
const WARNING_TOTAL_MILLISECONDS: i64 = 60_000;

pub fn findings(statements: &[StatementStatistics]) -> Vec<Finding> {
    statements.iter().filter_map(costly_statement).collect()
}

fn costly_statement(statement: &StatementStatistics) -> Option<Finding> {
    let StatementStatistics { calls, mean_ms, total_ms, percent_of_time, .. } = *statement;
    let finding = if mean_ms >= SLOW_MILLISECONDS {
        format!("A statement takes {mean_ms} ms on average, over {calls} call(s)")
    } else if percent_of_time >= DOMINANT_PERCENT && calls >= DOMINANT_CALLS && total_ms >= DOMINANT_MILLISECONDS {
        format!("A statement takes {percent_of_time}% of all statements' time, over {calls} calls")
    } else {
        return None;
    };
    Some(Finding {
        severity: Severity::from_thresholds(total_ms, WARNING_TOTAL_MILLISECONDS, NEVER),
        finding,
        evidence: json!(statement),
        fix: "-- pass it to pg_explain and pg_advise_indexes".into(),
        size: total_ms,
        explained_by: Condition::misjudged_in(&statement.query),
        ..Finding::default()
    })
}
