//! WAL that is not archived, and WAL that fills the disk.

use super::causes::Condition;
use super::{Finding, Severity, known, readable_bytes};
use crate::catalog::health::Wal;
use serde_json::json;

const UNARCHIVED_SECONDS: i64 = 300;

pub fn findings(wal: &Wal) -> Vec<Finding> {
    stuck_archiver(wal).into_iter().chain(piled_up(wal)).collect()
}

fn stuck_archiver(wal: &Wal) -> Option<Finding> {
    if !wal.archives {
        return None;
    }
    let problem = match &wal.failing_file {
        Some(file) => format!("fails on {file}"),
        None => format!("is {} s behind", wal.unarchived_seconds.filter(|&seconds| seconds >= UNARCHIVED_SECONDS)?),
    };
    Some(Finding {
        severity: Severity::Critical,
        finding: format!("WAL archiving {problem}: backups lack what came since, and the WAL stays on disk"),
        // The command itself is left out, since it often holds credentials.
        evidence: known(json!({"last_archived": wal.last_archived, "unarchived_files": wal.unarchived_files})),
        fix: "-- repair archive_command or its destination; the server's log has its error".into(),
        note: Some("Never delete files from pg_wal."),
        causes: vec![Condition::WalIsKept],
        ..Finding::default()
    })
}

fn piled_up(wal: &Wal) -> Option<Finding> {
    let (bytes, expected) = (wal.bytes?, wal.expected_bytes?);
    (bytes > expected).then(|| Finding {
        severity: Severity::Warning,
        finding: format!("The WAL takes {}, more than twice max_wal_size", readable_bytes(bytes)),
        evidence: json!({"bytes": bytes}),
        fix: "CHECKPOINT; -- for a person to run; it frees what no slot or archiver needs".into(),
        defeated_by: vec![Condition::WalIsKept],
        ..Finding::default()
    })
}
