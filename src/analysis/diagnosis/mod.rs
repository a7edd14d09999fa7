//! Turns the server's statistics into findings. Each file is one topic, with its thresholds at the top.

pub mod activity;
pub mod causes;
pub mod connections;
pub mod foreign_keys;
pub mod horizon;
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
pub mod wal;

use causes::Condition;
use serde::Serialize;
use serde_json::Value;

#[derive(Default, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub finding: String,
    pub evidence: Value,
    /// SQL, or an SQL comment where no statement would do.
    pub fix: String,
    /// Orders the findings of one topic and severity.
    #[serde(skip)]
    pub size: i64,
    /// It may do harm some day, so it follows the warnings about what is going wrong now.
    #[serde(skip)]
    pub is_standing_risk: bool,
    /// What to know before applying the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    /// What it brings about.
    #[serde(skip)]
    pub causes: Vec<Condition>,
    /// What would explain it, and make its fix useless or harmful.
    #[serde(skip)]
    pub defeated_by: Vec<Condition>,
    /// What would explain it, and leave its fix of use.
    #[serde(skip)]
    pub explained_by: Vec<Condition>,
    /// The position of its cause in the report, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    #[default]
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

/// Leaves out the members that are null.
fn known(mut evidence: Value) -> Value {
    if let Value::Object(members) = &mut evidence {
        members.retain(|_, value| !value.is_null());
    }
    evidence
}
