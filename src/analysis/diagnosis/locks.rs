//! Who blocks whom: one tree for each session at the root of a queue.

use super::{Finding, Severity};
use crate::catalog::health::Activity;
use serde_json::{Value, json};
use std::collections::HashSet;

const CRITICAL_WAIT_SECONDS: i64 = 30;
const CRITICAL_WAITERS: usize = 5;
const MAX_SHOWN_WAITERS: usize = 10;

pub fn findings(sessions: &[Activity]) -> Vec<Finding> {
    let is_blocked = |pid: &i32| sessions.iter().any(|session| session.pid == *pid && !session.blocked_by.is_empty());
    let mut blockers: Vec<i32> = sessions.iter().flat_map(|session| session.blocked_by.clone()).collect();
    // Blockers that wait themselves come last: they are roots only in a deadlock, which has no other.
    blockers.sort_by_key(|pid| (is_blocked(pid), *pid));
    blockers.dedup();
    let mut explained = HashSet::new();
    let mut findings = Vec::new();
    for root in blockers {
        if !explained.contains(&root) {
            let mut queue = Queue { sessions, seen: HashSet::from([root]) };
            findings.push(queue.finding(root));
            explained.extend(queue.seen);
        }
    }
    findings
}

struct Queue<'a> {
    sessions: &'a [Activity],
    seen: HashSet<i32>,
}

impl Queue<'_> {
    fn finding(&mut self, root: i32) -> Finding {
        let unknown = Activity { pid: root, ..Activity::default() };
        let blocker = self.sessions.iter().find(|session| session.pid == root).unwrap_or(&unknown);
        let tree = self.tree(blocker);
        let waiters: Vec<&Activity> =
            self.sessions.iter().filter(|each| each.pid != root && self.seen.contains(&each.pid)).collect();
        let longest = waiters.iter().filter_map(|waiter| waiter.state_seconds).max().unwrap_or(0);
        let on = waiters
            .iter()
            .find_map(|waiter| waiter.relation.as_ref())
            .map(|name| format!(" on {name}"))
            .unwrap_or_default();
        let (who, fix) = match root {
            0 => (
                "A prepared transaction".to_owned(),
                "-- COMMIT PREPARED or ROLLBACK PREPARED it; see pg_prepared_xacts".to_owned(),
            ),
            _ => (
                format!("Session {root} ({})", blocker.state.as_deref().unwrap_or("state hidden")),
                super::activity::stop(blocker),
            ),
        };
        let is_critical = longest >= CRITICAL_WAIT_SECONDS || waiters.len() >= CRITICAL_WAITERS;
        Finding {
            severity: if is_critical { Severity::Critical } else { Severity::Warning },
            finding: format!("{who} blocks {} session(s){on}", waiters.len()),
            evidence: tree,
            fix,
            size: waiters.len() as i64,
        }
    }

    fn tree(&mut self, session: &Activity) -> Value {
        let mut node = super::activity::summary(session);
        let sessions = self.sessions;
        // A waiter belongs under the session nearest to the root, so all of one level are claimed first.
        let waiters: Vec<&Activity> = sessions
            .iter()
            .filter(|each| each.blocked_by.contains(&session.pid) && self.seen.insert(each.pid))
            .collect();
        let mut blocked: Vec<Value> = waiters.iter().map(|waiter| self.tree(waiter)).collect();
        if blocked.len() > MAX_SHOWN_WAITERS {
            node["blocks_omitted"] = json!(blocked.split_off(MAX_SHOWN_WAITERS).len());
        }
        if !blocked.is_empty() {
            node["blocks"] = blocked.into();
        }
        node
    }
}
