//! Who blocks whom: one tree for each session at the root of a queue.

use super::activity::{is_backup, signal_to, stop, summary};
use super::causes::Condition;
use super::{Finding, Severity};
use crate::catalog::health::Activity;
use serde_json::Value;
use std::collections::HashSet;

const WARNING_WAIT_SECONDS: i64 = 2;
const CRITICAL_WAIT_SECONDS: i64 = 30;
const CRITICAL_WAITERS: usize = 5;
const MAX_SHOWN_WAITERS: usize = 10;
/// PostgreSQL gives this as the blocker's pid when a prepared transaction holds the lock.
pub(super) const PREPARED_TRANSACTION_PID: i32 = 0;

pub fn findings(sessions: &[Activity]) -> Vec<Finding> {
    let mut blockers: Vec<i32> = sessions.iter().flat_map(|session| session.blocked_by.clone()).collect();
    // A blocker that is itself blocked comes last, so that it is shown inside the tree of the one it waits for.
    // It becomes a root only in a deadlock, where every session waits.
    blockers.sort_by_cached_key(|pid| (is_blocked(*pid, sessions), *pid));
    blockers.dedup();
    let mut reported = HashSet::new();
    let mut findings = Vec::new();
    for root in blockers {
        if reported.contains(&root) {
            continue;
        }
        let unknown = Activity { pid: root, ..Activity::default() };
        let blocker = sessions.iter().find(|session| session.pid == root).unwrap_or(&unknown);
        let mut in_tree = HashSet::from([root]);
        let tree = waiter_tree(blocker, sessions, &mut in_tree);
        let waiters: Vec<&Activity> =
            sessions.iter().filter(|session| session.pid != root && in_tree.contains(&session.pid)).collect();
        findings.push(finding(blocker, &waiters, tree));
        reported.extend(in_tree);
    }
    findings
}

fn is_blocked(pid: i32, sessions: &[Activity]) -> bool {
    sessions.iter().any(|session| session.pid == pid && !session.blocked_by.is_empty())
}

/// The blocker with all that wait behind it. Adds their pids to `in_tree`, and skips those already there.
fn waiter_tree(blocker: &Activity, sessions: &[Activity], in_tree: &mut HashSet<i32>) -> Value {
    // A session may wait for both this blocker and one of its waiters. Marking all the direct waiters before
    // going deeper shows it nearest to the root.
    let mut waiters = Vec::new();
    for session in sessions {
        if session.blocked_by.contains(&blocker.pid) && in_tree.insert(session.pid) {
            waiters.push(session);
        }
    }
    let mut branches = Vec::new();
    for waiter in waiters {
        branches.push(waiter_tree(waiter, sessions, in_tree));
    }
    let mut tree = summary(blocker);
    if branches.len() > MAX_SHOWN_WAITERS {
        tree["blocks_omitted"] = (branches.len() - MAX_SHOWN_WAITERS).into();
        branches.truncate(MAX_SHOWN_WAITERS);
    }
    if !branches.is_empty() {
        tree["blocks"] = branches.into();
    }
    tree
}

fn finding(blocker: &Activity, waiters: &[&Activity], tree: Value) -> Finding {
    let (who, remedy) = if blocker.pid == PREPARED_TRANSACTION_PID {
        let fix = "-- COMMIT PREPARED or ROLLBACK PREPARED it; see pg_prepared_xacts".into();
        ("A prepared transaction".to_owned(), Finding { fix, ..Finding::default() })
    } else if is_backup(blocker) {
        let first_in_line = waiters.iter().filter(|waiter| waiter.blocked_by.contains(&blocker.pid));
        let mut fixes = Vec::from_iter(first_in_line.map(|waiter| signal_to(waiter).fix));
        // A comment would hide the statements after it.
        fixes.sort_by_key(|fix| fix.starts_with("--"));
        let fix = fixes.join("; ");
        let note = Some("Run each statement by itself. It cancels what waits for the backup; retry that afterwards.");
        (format!("A backup (session {})", blocker.pid), Finding { fix, note, ..Finding::default() })
    } else {
        let state = blocker.state.as_deref().unwrap_or("state hidden");
        (format!("Session {} ({state})", blocker.pid), stop(blocker))
    };
    let mut finding = format!("{who} blocks {} session(s)", waiters.len());
    if let Some(relation) = waiters.iter().find_map(|waiter| waiter.relation.as_ref()) {
        finding += &format!(" on {relation}");
    }
    let longest_wait = waiters.iter().filter_map(|waiter| waiter.state_seconds).max();
    // Writers of one row wait for each other all the time, each for a moment.
    let waits_for_table = |waiter: &&Activity| waiter.waits_for.as_ref().is_some_and(|lock| lock.ends_with("relation"));
    let is_brief = longest_wait.is_some_and(|seconds| seconds < WARNING_WAIT_SECONDS);
    let severity = if is_brief && !waiters.iter().any(waits_for_table) {
        Severity::Info
    } else if longest_wait >= Some(CRITICAL_WAIT_SECONDS) || waiters.len() >= CRITICAL_WAITERS {
        Severity::Critical
    } else {
        Severity::Warning
    };
    Finding {
        severity,
        finding,
        evidence: tree,
        size: waiters.len() as i64,
        causes: waiters.iter().chain([&blocker]).map(|session| Condition::OpenTransaction(session.pid)).collect(),
        defeated_by: vec![Condition::Blocking(blocker.pid)],
        ..remedy
    }
}
