//! The thresholds at which statistics become findings.

use crate::build;
use mcp_postgresql::analysis::diagnosis::{
    Finding, activity, connections, locks, readable_bytes, replication, sequences, tables,
};
use mcp_postgresql::catalog::health::{Activity, Overview};
use serde_json::json;

fn overview() -> Overview {
    let defaults = json!({
        "sees_all_sessions": true, "sees_locks": true, "tracks_counts": true, "autovacuum": true,
        "max_connections": 103, "connection_limit": 100, "freeze_max_age": 200_000_000, "locks_per_transaction": 64,
    });
    build(defaults, json!({}))
}

fn severities(findings: &[Finding]) -> String {
    let names: Vec<String> = findings.iter().map(|finding| json!(finding.severity).to_string()).collect();
    names.join(" ").replace('"', "")
}

#[test]
fn an_open_transaction_grows_more_severe_with_age() {
    for (state, seconds, expected) in [
        ("idle in transaction", 4, ""),
        ("idle in transaction", 5, "info"),
        ("active", 9, ""),
        ("active", 10, "warning"),
        ("active", 300, "warning"),
        ("active", 3600, "critical"),
    ] {
        let session = Activity {
            state: Some(state.into()),
            transaction_seconds: Some(seconds),
            state_seconds: Some(seconds),
            ..Activity::default()
        };
        assert_eq!(severities(&activity::findings(&[session], &[])), expected, "{state} {seconds}");
    }
}

#[test]
fn connections_are_scarce_from_eighty_percent() {
    for (connections, expected) in [(79, ""), (80, "warning"), (95, "critical")] {
        assert_eq!(
            severities(connections::of_server(connections, &overview(), &[], &[]).as_slice()),
            expected,
            "{connections}"
        );
    }
}

#[test]
fn dead_rows_must_be_many_and_a_quarter_of_the_live_ones() {
    let defaults =
        json!({"name": "t", "analysed_rows": 0, "unchanged_since_analysis": true, "bytes": 0, "hides_widths": false});
    for (dead, live, expected) in [(9999, 0, ""), (1000, 4000, "info"), (1000, 4001, ""), (100_000, 0, "warning")] {
        let table = build(defaults.clone(), json!({"dead_rows": dead, "live_rows": live}));
        assert_eq!(severities(&tables::vacuum(&[table], &[], &overview())), expected, "{dead} of {live}");
    }
}

#[test]
fn a_sequence_runs_out_at_its_own_limit_or_its_columns() {
    let defaults =
        json!({"oid": 1, "name": "s", "type": "bigint", "least": 0, "most": 100, "ascending": true, "readable": true});
    let smallint = json!({"sequence": 1, "table": "t", "column": "c", "type": "smallint", "obstacles": []});
    for (changes, expected) in [
        (json!({"last_value": 74}), ""),
        (json!({"last_value": 75}), "warning"),
        (json!({"last_value": 90}), "critical"),
        (json!({"last_value": 32_000, "most": i64::MAX, "columns": [smallint]}), "critical"),
        (json!({"last_value": i64::MIN, "least": i64::MIN, "most": -1, "ascending": false}), "critical"),
    ] {
        let sequence = build(defaults.clone(), changes.clone());
        assert_eq!(severities(&sequences::findings(&[sequence])), expected, "{changes}");
    }
}

/// Each wait is a session's pid and the pids that block it.
#[track_caller]
fn check_locks(waits: &[(i32, &[i32])], expected: &[&str]) {
    let mut sessions = Vec::new();
    for &(pid, blocked_by) in waits {
        sessions.push(Activity { pid, blocked_by: blocked_by.to_vec(), ..Activity::default() });
    }
    let found: Vec<String> = locks::findings(&sessions).into_iter().map(|finding| finding.finding).collect();
    assert_eq!(found, expected);
}

#[test]
fn each_queue_for_a_lock_is_reported_once_at_its_root() {
    check_locks(&[(1, &[2]), (2, &[3]), (3, &[])], &["Session 3 (state hidden) blocks 2 session(s)"]);
    check_locks(&[(1, &[2]), (2, &[1])], &["Session 1 (state hidden) blocks 1 session(s)"]);
    check_locks(&[(1, &[0])], &["A prepared transaction blocks 1 session(s)"]);
}

#[test]
fn sizes_keep_at_least_two_digits() {
    for (bytes, expected) in
        [(10_239, "10239 bytes"), (10_240, "10 kB"), (10_752, "11 kB"), (9 << 30, "9216 MB"), (10 << 30, "10 GB")]
    {
        assert_eq!(readable_bytes(bytes), expected);
    }
}

#[test]
fn a_synced_failover_slot_is_not_forgotten() {
    for (synced, expected) in [(true, ""), (false, "warning")] {
        let slot = build(json!({"name": "s", "type": "logical", "active": false}), json!({"synced": synced}));
        assert_eq!(severities(&replication::findings(&[slot], &[], &[])), expected);
    }
}
