//! Transactions left open, and how many connections are still free.

use super::{Finding, Severity};
use crate::catalog::health::{Activity, Overview, PreparedTransaction};
use crate::sql::names::quote_text;
use serde_json::{Value, json};

const IDLE_SECONDS: i64 = 5;
const RUNNING_SECONDS: i64 = 10;
const WARNING_SECONDS: i64 = 300;
const CRITICAL_SECONDS: i64 = 3600;
const WARNING_CONNECTION_PERCENT: i64 = 80;
const CRITICAL_CONNECTION_PERCENT: i64 = 95;

pub fn findings(sessions: &[Activity], prepared: &[PreparedTransaction]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = sessions.iter().filter_map(open_transaction).collect();
    findings.extend(prepared.iter().filter_map(forgotten_transaction));
    findings
}

/// What is known about a session, without the members that are null.
pub fn summary(session: &Activity) -> Value {
    let waiting_seconds = if session.waits_for.is_some() { session.state_seconds } else { None };
    let mut summary = json!({
        "pid": session.pid, "user": session.user, "database": session.database, "state": session.state,
        "transaction_seconds": session.transaction_seconds, "query": session.query,
        "waits_for": session.waits_for, "relation": session.relation, "waiting_seconds": waiting_seconds,
    });
    if let Value::Object(members) = &mut summary {
        members.retain(|_, value| !value.is_null());
    }
    summary
}

/// The SQL that ends a session's transaction. Cancelling only works while a statement runs, so an idle session
/// has to be terminated.
pub(super) fn stop_sql(session: &Activity) -> String {
    let function =
        if session.state.as_deref() == Some("active") { "pg_cancel_backend" } else { "pg_terminate_backend" };
    format!("SELECT {function}({}); -- for a person to run; it rolls that session's work back", session.pid)
}

fn open_transaction(session: &Activity) -> Option<Finding> {
    if session.background {
        return None;
    }
    let (age, state_seconds) = (session.transaction_seconds?, session.state_seconds?);
    let is_idle = session.state.as_deref()?.starts_with("idle in");
    let finding = if is_idle && state_seconds >= IDLE_SECONDS {
        format!("Session {} has been idle in a transaction for {state_seconds} s", session.pid)
    } else if age >= RUNNING_SECONDS {
        format!("Session {} has had a transaction open for {age} s", session.pid)
    } else {
        return None;
    };
    let severity = Severity::from_thresholds(age, WARNING_SECONDS, CRITICAL_SECONDS);
    Some(Finding { severity, finding, evidence: summary(session), fix: stop_sql(session), size: age })
}

fn forgotten_transaction(prepared: &PreparedTransaction) -> Option<Finding> {
    let age = prepared.seconds;
    if age < IDLE_SECONDS {
        return None;
    }
    let gid = quote_text(&prepared.gid);
    Some(Finding {
        severity: Severity::from_thresholds(age, WARNING_SECONDS, CRITICAL_SECONDS),
        finding: format!("A transaction was prepared {age} s ago, and holds its locks until it is finished"),
        evidence: json!(prepared),
        fix: format!("ROLLBACK PREPARED {gid}; -- or COMMIT PREPARED, as its coordinator decided"),
        size: age,
    })
}

pub fn scarce_connections(connections: i64, overview: &Overview) -> Option<Finding> {
    let limit = overview.connection_limit;
    let percent = connections * 100 / limit.max(1);
    if percent < WARNING_CONNECTION_PERCENT {
        return None;
    }
    Some(Finding {
        severity: Severity::from_thresholds(percent, WARNING_CONNECTION_PERCENT, CRITICAL_CONNECTION_PERCENT),
        finding: format!("{connections} of {limit} connections are in use"),
        evidence: json!({"connections": connections, "limit": limit}),
        fix: format!(
            "ALTER SYSTEM SET max_connections = {}; -- on standbys first; needs a restart; a pooler is often better",
            overview.max_connections * 2
        ),
        size: percent,
    })
}
