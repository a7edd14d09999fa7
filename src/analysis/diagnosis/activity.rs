//! Transactions left open, and statements that run on.

use super::causes::Condition;
use super::locks::PREPARED_TRANSACTION_PID;
use super::{Finding, NEVER, Severity, comment, known};
use crate::catalog::health::{Activity, PreparedTransaction};
use crate::sql::names::quote_text;
use serde_json::{Value, json};

const IDLE_SECONDS: i64 = 5;
const RUNNING_SECONDS: i64 = 10;
const WARNING_SECONDS: i64 = 300;
const CRITICAL_SECONDS: i64 = 3600;
/// Statements that are expected to take long.
const MAINTENANCE: &[&str] = &["vacuum", "analyze", "create", "reindex", "cluster", "refresh", "copy"];

const CANCEL: &str = "SELECT pg_cancel_backend(";
const TERMINATE: &str = "SELECT pg_terminate_backend(";
const ROLLS_BACK: &str = "It rolls that session's transaction back.";
const FAILS_STATEMENT: &str = "It fails the statement. After a savepoint, the transaction keeps its earlier work and \
                               locks; pg_terminate_backend ends those too.";

pub fn findings(sessions: &[Activity], prepared: &[PreparedTransaction]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = sessions.iter().filter_map(open_transaction).collect();
    findings.extend(prepared.iter().filter_map(|each| forgotten_transaction(each, prepared.len() == 1)));
    findings
}

/// What is known about a session, without the members that are null.
pub fn summary(session: &Activity) -> Value {
    let waiting_seconds = if session.waits_for.is_some() { session.state_seconds } else { None };
    known(json!({
        "pid": session.pid, "user": session.user, "database": session.database, "application": session.application,
        "address": session.address, "state": session.state, "wait_event": session.wait_event,
        "transaction_seconds": session.transaction_seconds, "query": session.query,
        "waits_for": session.waits_for, "relation": session.relation, "waiting_seconds": waiting_seconds,
    }))
}

/// Whether the fix cancels or ends sessions.
pub fn stops_sessions(fix: &str) -> bool {
    fix.starts_with(CANCEL) || fix.starts_with(TERMINATE)
}

/// Cancelling only works while a statement runs, so an idle session has to be terminated.
pub(super) fn signal_to(session: &Activity) -> Finding {
    signal(session.pid, is_active(session), session.needs_superuser)
}

/// A finding with only the fix and the note for a signal.
pub(super) fn signal(pid: i32, only_cancels: bool, needs_superuser: bool) -> Finding {
    let (sql, note) =
        if only_cancels { (format!("{CANCEL}{pid})"), FAILS_STATEMENT) } else { (terminate_sql(pid), ROLLS_BACK) };
    let fix =
        if needs_superuser { comment(&format!("only a superuser can stop a superuser's session: {sql}")) } else { sql };
    Finding { fix, note: Some(note), ..Finding::default() }
}

pub(super) fn terminate_sql(pid: i32) -> String {
    format!("{TERMINATE}{pid})")
}

/// A finding with only the fix and the note for a session that is in the way.
pub(super) fn stop(session: &Activity) -> Finding {
    if is_backup(session) {
        return Finding { fix: "-- it is a backup; let it finish".into(), ..Finding::default() };
    }
    if awaits_standby(session) {
        let fix = "-- it has committed here, and waits for a synchronous standby; a cancel would not roll it back";
        return Finding { fix: fix.into(), ..Finding::default() };
    }
    signal_to(session)
}

pub(super) fn finish_sql(prepared: &PreparedTransaction) -> String {
    format!("ROLLBACK PREPARED {}; -- or COMMIT PREPARED, as its coordinator decided", quote_text(&prepared.gid))
}

pub(super) fn is_backup(session: &Activity) -> bool {
    matches!(session.application.as_deref(), Some("pg_dump" | "pg_dumpall"))
}

pub(super) fn awaits_standby(session: &Activity) -> bool {
    session.wait_event.as_deref() == Some("IPC:SyncRep")
}

/// Whether its statement is running, and starts with one of these words.
pub(super) fn runs(session: &Activity, commands: &[&str]) -> bool {
    let first = session.query.as_deref().and_then(|query| query.split([' ', '\n', ';']).find(|word| !word.is_empty()));
    is_active(session) && first.is_some_and(|word| commands.iter().any(|command| word.eq_ignore_ascii_case(command)))
}

fn is_active(session: &Activity) -> bool {
    session.state.as_deref() == Some("active")
}

fn open_transaction(session: &Activity) -> Option<Finding> {
    if session.background {
        return None;
    }
    let (pid, age, state_seconds) = (session.pid, session.transaction_seconds?, session.state_seconds?);
    let is_idle = session.state.as_deref()?.starts_with("idle in");
    let is_working = is_active(session) && session.waits_for.is_none() && !awaits_standby(session);
    let mut severity = Severity::from_thresholds(age, WARNING_SECONDS, CRITICAL_SECONDS);
    let mut explained_by = Vec::new();
    let finding = if is_idle && state_seconds >= IDLE_SECONDS {
        format!("Session {pid} has been idle in a transaction for {state_seconds} s")
    } else if is_working && state_seconds >= RUNNING_SECONDS {
        if !is_backup(session) && !runs(session, MAINTENANCE) {
            severity = severity.min(Severity::Warning);
            explained_by = session.query.as_deref().map(Condition::misjudged_in).unwrap_or_default();
        }
        format!("Session {pid} has been running one statement for {state_seconds} s")
    } else if age >= RUNNING_SECONDS {
        format!("Session {pid} has had a transaction open for {age} s")
    } else {
        return None;
    };
    if is_backup(session) {
        severity = Severity::from_thresholds(age, CRITICAL_SECONDS, NEVER);
    }
    let defeated_by = vec![Condition::OpenTransaction(pid)];
    Some(Finding {
        severity,
        finding,
        evidence: summary(session),
        size: age,
        defeated_by,
        explained_by,
        ..stop(session)
    })
}

/// A lock does not say which prepared transaction holds it, so one is blamed only if there is no other.
fn forgotten_transaction(prepared: &PreparedTransaction, is_alone: bool) -> Option<Finding> {
    let age = prepared.seconds;
    if age < IDLE_SECONDS {
        return None;
    }
    Some(Finding {
        severity: Severity::from_thresholds(age, WARNING_SECONDS, CRITICAL_SECONDS),
        finding: format!("A transaction was prepared {age} s ago, and holds its locks until it is finished"),
        evidence: json!(prepared),
        fix: finish_sql(prepared),
        causes: Vec::from_iter(is_alone.then_some(Condition::Blocking(PREPARED_TRANSACTION_PID))),
        explained_by: vec![Condition::Prepared(prepared.gid.clone())],
        size: age,
        ..Finding::default()
    })
}
