//! Standbys that lag or have stopped, and slots that keep WAL for nobody.

use super::{Finding, MEGABYTE, Severity, readable_bytes};
use crate::catalog::health::{Replica, Slot};
use crate::sql::names::quote_text;
use serde_json::json;

const LAG_BYTES: i64 = 16 * MEGABYTE;
const CRITICAL_BYTES: i64 = 1024 * MEGABYTE;

pub fn findings(slots: &[Slot], replicas: &[Replica]) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        slots.iter().filter(|slot| !slot.active && !slot.synced).map(inactive_slot).collect();
    findings.extend(replicas.iter().filter_map(lagging));
    findings
}

fn inactive_slot(slot: &Slot) -> Finding {
    let bytes = slot.retained_bytes.unwrap_or(0);
    let name = quote_text(&slot.name);
    Finding {
        severity: Severity::from_thresholds(bytes, 0, CRITICAL_BYTES),
        finding: format!("Replication slot {} is inactive, and keeps {} of WAL", slot.name, readable_bytes(bytes)),
        evidence: json!(slot),
        fix: format!("SELECT pg_drop_replication_slot({name}); -- for a person to run, if its consumer is gone"),
        size: bytes,
    }
}

fn lagging(replica: &Replica) -> Option<Finding> {
    let bytes = replica.behind_bytes.unwrap_or(0);
    let (problem, fix) = match replica.state.as_deref() {
        Some("paused") => ("has paused its replay", "SELECT pg_wal_replay_resume(); -- for a person to run"),
        Some("not streaming") => ("is not streaming", "-- check primary_conninfo and the standby's log"),
        _ if bytes >= LAG_BYTES => ("lags", "-- check the standby's load, its long queries and the network"),
        _ => return None,
    };
    Some(Finding {
        severity: Severity::from_thresholds(bytes, 0, CRITICAL_BYTES),
        finding: format!("Replica ({}) {problem}, with {} of WAL to replay", replica.name, readable_bytes(bytes)),
        evidence: json!(replica),
        fix: fix.into(),
        size: bytes,
    })
}
