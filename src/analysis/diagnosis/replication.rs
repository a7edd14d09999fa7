//! Standbys that are missing, lag or have stopped, and slots that keep WAL for nobody.

use super::activity::{awaits_standby, stop, summary};
use super::causes::Condition;
use super::{Finding, MEGABYTE, Severity, known, readable_bytes};
use crate::catalog::health::{Activity, Replica, Slot};
use crate::sql::names::quote_text;
use serde_json::json;

const LAG_BYTES: i64 = 16 * MEGABYTE;
const CRITICAL_BYTES: i64 = 1024 * MEGABYTE;
const LAG_SECONDS: i64 = 30;
/// For how long a commit or the replay may wait before it counts as standing.
const STANDING_SECONDS: i64 = 5;

pub fn findings(slots: &[Slot], replicas: &[Replica], sessions: &[Activity]) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        slots.iter().filter(|slot| !slot.active && !slot.synced).map(inactive_slot).collect();
    findings.extend(replicas.iter().filter_map(|replica| held_replay(replica, sessions).or_else(|| lagging(replica))));
    findings
}

/// `names` is `synchronous_standby_names`.
pub fn hanging_commits(names: &str, replicas: &[Replica], sessions: &[Activity]) -> Option<Finding> {
    let hanging: Vec<&Activity> = sessions.iter().filter(|session| awaits_standby(session)).collect();
    let longest_wait = hanging.iter().filter_map(|session| session.state_seconds).max();
    let is_missing = replicas.iter().all(|replica| replica.sync_state.as_deref() == Some("async"));
    if !is_missing && longest_wait < Some(STANDING_SECONDS) {
        return None;
    }
    let problem = if is_missing { "is not connected" } else { "does not confirm them" };
    let (severity, commits) = match hanging.len() {
        0 => (Severity::Warning, "Synchronous commits will".to_owned()),
        count => (Severity::Critical, format!("{count} commit(s)")),
    };
    let pids = hanging.iter().map(|session| session.pid);
    Some(Finding {
        severity,
        finding: format!("{commits} hang: the synchronous standby ({names}) {problem}"),
        evidence: known(json!({
            "synchronous_standby_names": names, "waiting_seconds": longest_wait,
            "connected": replicas.iter().map(|replica| &replica.name).collect::<Vec<_>>(),
            "oldest": hanging.first().map(|session| summary(session)),
        })),
        fix: "-- Bring that standby back. Or, accepting that a failover may lose commits, run: \
              ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()"
            .into(),
        note: Some("A hanging commit is already written here. A cancel does not roll it back, so do not retry it."),
        size: i64::MAX,
        causes: pids.flat_map(|pid| [Condition::OpenTransaction(pid), Condition::Blocking(pid)]).collect(),
        ..Finding::default()
    })
}

pub(super) fn drop_sql(slot: &Slot) -> String {
    format!(
        "SELECT pg_drop_replication_slot({}); -- for a person to run, if its consumer is gone",
        quote_text(&slot.name)
    )
}

fn inactive_slot(slot: &Slot) -> Finding {
    let problem = match slot.retained_bytes {
        _ if slot.lost => "is lost: the WAL that it needs is gone, so its consumer must be set up anew".to_owned(),
        Some(bytes) => format!("is inactive, and keeps {} of WAL", readable_bytes(bytes)),
        None => "is inactive".to_owned(),
    };
    let is_critical = slot.lost || slot.retained_bytes >= Some(CRITICAL_BYTES);
    let keeps_wal = !slot.lost && slot.retained_bytes >= Some(LAG_BYTES);
    Finding {
        severity: if is_critical { Severity::Critical } else { Severity::Warning },
        finding: format!("Replication slot {} {problem}", slot.name),
        evidence: known(json!(slot)),
        fix: drop_sql(slot),
        size: slot.retained_bytes.unwrap_or_default(),
        causes: Vec::from_iter(keeps_wal.then_some(Condition::WalIsKept)),
        explained_by: vec![Condition::IdleSlot(slot.name.clone())],
        ..Finding::default()
    }
}

/// Replay waits for the sessions that hold a lock that it needs, or else for the oldest snapshot.
fn held_replay(replica: &Replica, sessions: &[Activity]) -> Option<Finding> {
    if !replica.is_this_server || replica.in_conflict == Some(false) || replica.state.as_deref() == Some("paused") {
        return None;
    }
    let seconds = replica.behind_seconds;
    // A standby that has replayed no commit since it started cannot tell how far behind it is.
    if seconds.map_or(replica.in_conflict.is_none(), |seconds| seconds < STANDING_SECONDS) {
        return None;
    }
    let blockers: Vec<i32> =
        sessions.iter().filter(|each| each.background).flat_map(|each| each.blocked_by.clone()).collect();
    let session = sessions
        .iter()
        .filter(|each| !each.background && each.transaction_seconds >= Some(STANDING_SECONDS))
        .filter(|each| if blockers.is_empty() { each.xmin_age.is_some() } else { blockers.contains(&each.pid) })
        .max_by_key(|each| (each.xmin_age, each.transaction_seconds))?;
    let likely = if replica.in_conflict.is_none() && blockers.is_empty() { "probably " } else { "" };
    let behind = seconds.map_or("behind".to_owned(), |seconds| format!("{seconds} s behind"));
    Some(Finding {
        severity: if seconds >= Some(LAG_SECONDS) { Severity::Critical } else { Severity::Warning },
        finding: format!("This standby is {behind}: its replay {likely}waits for session {}", session.pid),
        evidence: known(
            json!({"behind_seconds": seconds, "behind_bytes": replica.behind_bytes, "session": summary(session)}),
        ),
        causes: vec![Condition::OpenTransaction(session.pid), Condition::Blocking(session.pid)],
        ..stop(session)
    })
}

fn lagging(replica: &Replica) -> Option<Finding> {
    // A standby knows only the age of its last commit, which is also high just after a quiet spell.
    let is_late =
        !replica.is_this_server && replica.behind_seconds >= Some(LAG_SECONDS) && replica.behind_bytes > Some(0);
    let (problem, fix) = match replica.state.as_deref() {
        Some("paused") => ("has paused its replay", "SELECT pg_wal_replay_resume(); -- for a person to run"),
        Some("not streaming") => ("is not streaming", "-- check primary_conninfo and the standby's log"),
        _ if is_late || replica.behind_bytes >= Some(LAG_BYTES) => {
            ("lags", "-- run pg_diagnose on the standby, and check its load and the network")
        }
        _ => return None,
    };
    let mut finding = format!("Replica ({}) {problem}", replica.name);
    if let Some(bytes) = replica.behind_bytes {
        finding += &format!(", with {} of WAL to replay", readable_bytes(bytes));
    }
    if let Some(seconds) = replica.behind_seconds {
        finding += &format!(", {seconds} s behind");
    }
    Some(Finding {
        severity: if replica.behind_bytes >= Some(CRITICAL_BYTES) { Severity::Critical } else { Severity::Warning },
        finding,
        evidence: known(json!(replica)),
        fix: fix.into(),
        size: replica.behind_bytes.unwrap_or_default(),
        ..Finding::default()
    })
}
