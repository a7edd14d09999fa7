//! What ran and waited during a few seconds, and which statements were far slower than their own past.

use super::activity::signal;
use super::causes::Condition;
use super::{Finding, NEVER, Severity, comment, known};
use crate::catalog::health::{RecentStatement, Running, StatementTotals, marked};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const SLOWER_TIMES: f64 = 5.0;
const LEAST_PAST_CALLS: i64 = 10;
/// Less time than this within the samples is nobody's incident, however the statement compares with its past.
const LEAST_RECENT_MILLISECONDS: f64 = 300.0;
const WARNING_RUNNING_SECONDS: i64 = 10;
/// The average number of sessions that a statement must keep busy to be reported.
const BUSY_SESSIONS: f64 = 0.7;
/// What a session is doing when it reports no wait.
const NO_WAIT: &str = "CPU";
const STANDBY_WAIT: &str = "IPC:SyncRep";

type Samples = [Vec<Running>];

pub fn findings(samples: &Samples, statements: &[RecentStatement]) -> Vec<Finding> {
    let lasting = lasting_runs(samples);
    let stuck = lasting.iter().filter(|run| run.iter().all(|seen| is_held_up(seen))).map(|run| run[run.len() - 1]);
    let mut findings = Vec::from_iter(grouped(stuck, |seen| &seen.shape).iter().map(|same| stuck_statement(same)));
    findings.extend(statements.iter().filter_map(slower_statement));
    findings.extend(lasting.iter().filter_map(|run| long_run(run)));
    for seen in by_statement(samples) {
        if !lasting.iter().any(|run| run[0].shape == seen[0].shape) {
            findings.extend(busy_statement(&seen, samples.len()));
        }
    }
    findings
}

/// The statements that were seen running, the busiest first.
pub fn running(samples: &Samples) -> Vec<Value> {
    by_statement(samples).iter().map(|seen| load(seen, samples.len())).collect()
}

pub fn active_sessions(samples: &Samples) -> f64 {
    tenths(samples.iter().map(Vec::len).sum::<usize>() as f64 / samples.len().max(1) as f64)
}

pub fn finished(statement: &RecentStatement) -> Value {
    let RecentStatement { text, past, recent } = statement;
    let figures = |totals: &StatementTotals| {
        let mean_ms = (mean_ms(totals) * 1000.0).round() / 1000.0;
        json!({"calls": totals.calls, "mean_ms": mean_ms, "blocks_per_call": totals.blocks / totals.calls})
    };
    let query = marked(&text.query, text.query_chars);
    let past = (past.calls > 0).then(|| figures(past));
    known(json!({"query": query, "database": text.database, "now": figures(recent), "before": past}))
}

fn slower_statement(statement: &RecentStatement) -> Option<Finding> {
    let RecentStatement { past, recent, .. } = statement;
    let times = mean_ms(recent) / mean_ms(past).max(0.001);
    if past.calls < LEAST_PAST_CALLS || recent.ms < LEAST_RECENT_MILLISECONDS || times < SLOWER_TIMES {
        return None;
    }
    let blocks = |totals: &StatementTotals| (totals.blocks as f64 / totals.calls as f64).max(1.0);
    let (reason, fix) = if blocks(recent) >= SLOWER_TIMES * blocks(past) {
        (
            "it reads far more blocks for each call",
            "the cause was not measured; pg_explain shows its plan, and pg_describe_table its tables' indexes, \
             triggers and policies",
        )
    } else {
        (
            "it does not read far more blocks",
            "the cause was not measured; see its waits under running, then its plan, triggers and policies",
        )
    };
    Some(Finding {
        severity: Severity::Warning,
        finding: format!("A statement is {times:.0} times slower than its own past; {reason}"),
        evidence: finished(statement),
        fix: comment(fix),
        size: recent.ms as i64,
        explained_by: Condition::misjudged_in(&statement.text.query),
        ..Finding::default()
    })
}

/// The topics `locks` and `replication` supply the cause.
fn stuck_statement(sessions: &[&Running]) -> Finding {
    Finding {
        severity: Severity::Warning,
        finding: format!("A statement is stuck in {} session(s), on {}", sessions.len(), waits(sessions)[0].0),
        evidence: session(sessions[0]),
        fix: comment("see the topics locks and replication"),
        size: sessions.iter().map(|seen| seen.seconds * 1000).sum(),
        defeated_by: sessions.iter().map(|seen| Condition::OpenTransaction(seen.pid)).collect(),
        ..Finding::default()
    }
}

fn long_run(run: &[&Running]) -> Option<Finding> {
    let last = run.last().filter(|last| last.is_client == Some(true) && !is_held_up(last))?;
    let Running { pid, seconds, .. } = last;
    let mut evidence = session(last);
    evidence["wait_percent"] = wait_percent(run);
    let finding = Finding {
        finding: format!("Session {pid} has been running one statement for {seconds} s, mostly on {}", waits(run)[0].0),
        evidence,
        size: seconds * 1000,
        ..Finding::default()
    };
    if matches!(last.application.as_deref(), Some("pg_dump" | "pg_dumpall")) {
        return Some(Finding { fix: comment("it is a backup; let it finish"), ..finding });
    }
    let Finding { fix, note, .. } = signal(*pid, true, last.needs_superuser);
    Some(Finding {
        severity: Severity::from_thresholds(*seconds, WARNING_RUNNING_SECONDS, NEVER),
        fix,
        note,
        explained_by: Condition::misjudged_in(&last.query),
        ..finding
    })
}

fn busy_statement(seen: &[&Running], sample_count: usize) -> Option<Finding> {
    let sessions = seen.len() as f64 / sample_count as f64;
    (sessions >= BUSY_SESSIONS).then(|| Finding {
        severity: Severity::Info,
        finding: format!("A statement keeps {sessions:.1} session(s) busy, mostly on {}", waits(seen)[0].0),
        evidence: load(seen, sample_count),
        fix: comment(if waits(seen)[0].0.starts_with("Lock:") {
            "its callers queue for the same locks; shorten their transactions, or spread them over more rows"
        } else {
            "pass it to pg_explain and pg_advise_indexes, or call it less often"
        }),
        size: (sessions * 1000.0) as i64,
        ..Finding::default()
    })
}

/// Each run of a statement that is in every sample, as it was seen each time.
fn lasting_runs(samples: &Samples) -> Vec<Vec<&Running>> {
    let mut runs = grouped(samples.iter().flatten(), |seen| (seen.pid, seen.started.as_str()));
    runs.retain(|run| run.len() == samples.len());
    runs
}

fn by_statement(samples: &Samples) -> Vec<Vec<&Running>> {
    grouped(samples.iter().flatten(), |seen| seen.shape.as_str())
}

/// How often each wait was seen, the commonest first.
fn waits<'a>(seen: &[&'a Running]) -> Vec<(&'a str, usize)> {
    let wait = |seen: &'a Running| seen.wait.as_deref().unwrap_or(NO_WAIT);
    grouped(seen.iter().copied(), wait).iter().map(|group| (wait(group[0]), group.len())).collect()
}

/// The largest group comes first, and none is empty.
fn grouped<'a, Key: Ord>(
    seen: impl Iterator<Item = &'a Running>,
    key: impl Fn(&'a Running) -> Key,
) -> Vec<Vec<&'a Running>> {
    let mut groups = BTreeMap::<Key, Vec<&Running>>::new();
    for each in seen {
        groups.entry(key(each)).or_default().push(each);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

fn is_held_up(seen: &Running) -> bool {
    seen.wait.as_deref().is_some_and(|wait| wait.starts_with("Lock:") || wait == STANDBY_WAIT)
}

fn wait_percent(seen: &[&Running]) -> Value {
    waits(seen).into_iter().map(|(wait, count)| (wait, 100 * count / seen.len())).collect()
}

fn load(seen: &[&Running], sample_count: usize) -> Value {
    let mut load = session(seen[seen.len() - 1]);
    load["sessions"] = tenths(seen.len() as f64 / sample_count as f64).into();
    load["wait_percent"] = wait_percent(seen);
    load
}

fn session(seen: &Running) -> Value {
    known(json!({
        "pid": seen.pid, "user": seen.user, "database": seen.database, "application": seen.application,
        "address": seen.address, "running_seconds": seen.seconds, "query": marked(&seen.query, seen.query_chars),
        "cut_by": seen.is_cut_by_server.then_some("track_activity_query_size"),
    }))
}

fn mean_ms(totals: &StatementTotals) -> f64 {
    totals.ms / totals.calls.max(1) as f64
}

fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
