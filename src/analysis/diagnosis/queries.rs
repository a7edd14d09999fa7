//! Statements that are slow on average.

use super::{Finding, NEVER, Severity};
use crate::catalog::health::StatementStatistics;
use serde_json::json;

const SLOW_MILLISECONDS: f64 = 500.0;
const WARNING_TOTAL_MILLISECONDS: i64 = 60_000;

pub fn findings(statements: &[StatementStatistics]) -> Vec<Finding> {
    statements.iter().filter(|statement| statement.mean_ms >= SLOW_MILLISECONDS).map(slow_statement).collect()
}

fn slow_statement(statement: &StatementStatistics) -> Finding {
    Finding {
        severity: Severity::from_thresholds(statement.total_ms, WARNING_TOTAL_MILLISECONDS, NEVER),
        finding: format!("A statement takes {} ms on average, over {} call(s)", statement.mean_ms, statement.calls),
        evidence: json!(statement),
        fix: "-- pass it, with typical params, to pg_explain and pg_advise_indexes".into(),
        size: statement.total_ms,
    }
}
