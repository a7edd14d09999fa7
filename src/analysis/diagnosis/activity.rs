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

pub fn findings(sessions: &[Activity], prepared: &[PreparedTransaction], overview: &Overview) -> Vec<Finding> {
    let open = sessions.iter().filter(|session| !session.background).filter_map(open_transaction);
    let forgotten = prepared.iter().filter(|each| each.seconds >= IDLE_SECONDS).map(|each| Finding {
        severity: Severity::by(each.seconds, WARNING_SECONDS, CRITICAL_SECONDS),
        finding: format!("A transaction was prepared {} s ago, and holds its locks until it is finished", each.seconds),
        evidence: json!(each),
        fix: format!("ROLLBACK PREPARED {}; -- or COMMIT PREPARED, as its coordinator decided", quote_text(&each.gid)),
        size: each.seconds,
    });
    open.chain(forgotten).chain(headroom(overview)).collect()
}

pub fn summary(session: &Activity) -> Value {
    let waiting = session.waits_for.is_some();
    let mut summary = json!({
        "pid": session.pid, "user": session.user, "database": session.database, "state": session.state,
        "transaction_seconds": session.transaction_seconds, "query": session.query,
        "waits_for": session.waits_for, "relation": session.relation,
        "waiting_seconds": session.state_seconds.filter(|_| waiting),
    });
    summary.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    summary
}

/// A cancellation does nothing to a session that is not running a statement.
pub fn stop(session: &Activity) -> String {
    let function =
        if session.state.as_deref() == Some("active") { "pg_cancel_backend" } else { "pg_terminate_backend" };
    format!("SELECT {function}({}); -- for a person to run; it rolls that session's work back", session.pid)
}

fn open_transaction(session: &Activity) -> Option<Finding> {
    let (age, in_state) = (session.transaction_seconds?, session.state_seconds?);
    let finding = match session.state.as_deref()? {
        state if state.starts_with("idle in") && in_state >= IDLE_SECONDS => {
            format!("Session {} has been idle in a transaction for {in_state} s", session.pid)
        }
        _ if age >= RUNNING_SECONDS => {
            format!("Session {} has had a transaction open for {age} s", session.pid)
        }
        _ => return None,
    };
    let severity = Severity::by(age, WARNING_SECONDS, CRITICAL_SECONDS);
    Some(Finding { severity, finding, evidence: summary(session), fix: stop(session), size: age })
}

fn headroom(overview: &Overview) -> Option<Finding> {
    let Overview { connections, connection_limit, .. } = overview;
    let percent = connections * 100 / connection_limit.max(&1);
    (percent >= WARNING_CONNECTION_PERCENT).then(|| Finding {
        severity: Severity::by(percent, WARNING_CONNECTION_PERCENT, CRITICAL_CONNECTION_PERCENT),
        finding: format!("{connections} of {connection_limit} connections are in use"),
        evidence: json!({"connections": connections, "limit": connection_limit}),
        fix: format!(
            "ALTER SYSTEM SET max_connections = {}; -- needs a restart; a pooler is often better",
            connection_limit * 2
        ),
        size: percent,
    })
}
