//! Turns the server's statistics into findings. Each file is one topic, with its thresholds at the top.

pub mod activity;
pub mod foreign_keys;
pub mod indexes;
pub mod locks;
pub mod now;
pub mod partitions;
pub mod queries;
pub mod replication;
pub mod schema;
pub mod security;
pub mod sequences;
pub mod settings;
pub mod tables;

use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub finding: String,
    pub evidence: Value,
    /// SQL, or an SQL comment where no statement would do.
    pub fix: String,
    /// Orders the findings of one topic and severity.
    #[serde(skip)]
    pub size: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

impl Severity {
    fn from_thresholds(size: i64, warning_from: i64, critical_from: i64) -> Self {
        if size >= critical_from {
            Self::Critical
        } else if size >= warning_from {
            Self::Warning
        } else {
            Self::Info
        }
    }
}

/// A threshold for a severity that a kind of finding never has.
const NEVER: i64 = i64::MAX;
const MEGABYTE: i64 = 1 << 20;
/// A smaller table is read whole in no time, so nothing about its indexes or statistics is worth a finding.
const LEAST_ROWS: i64 = 1000;

/// Rounds to the largest unit that leaves at least two digits.
pub fn readable_bytes(bytes: i64) -> String {
    for (unit, unit_bytes) in [("GB", 1 << 30), ("MB", MEGABYTE), ("kB", 1 << 10)] {
        if bytes >= 10 * unit_bytes {
            return format!("{} {unit}", (bytes + unit_bytes / 2) / unit_bytes);
        }
    }
    format!("{bytes} bytes")
}

/// Writes a fix that needs a decision first as an SQL comment, so that running it does nothing. Line breaks are removed,
/// since one in a name would end the comment.
fn comment(text: &str) -> String {
    format!("-- {}", text.replace(['\n', '\r'], " "))
}
