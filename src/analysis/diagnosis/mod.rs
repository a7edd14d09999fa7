//! Turns the server's statistics into findings. Each file is one topic, with its thresholds at the top.

pub mod activity;
pub mod indexes;
pub mod locks;
pub mod queries;
pub mod replication;
pub mod sequences;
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
    fn by(size: i64, warning_from: i64, critical_from: i64) -> Self {
        match size {
            _ if size >= critical_from => Self::Critical,
            _ if size >= warning_from => Self::Warning,
            _ => Self::Info,
        }
    }
}

const NEVER: i64 = i64::MAX;
const MEGABYTE: i64 = 1 << 20;

pub fn readable_bytes(bytes: i64) -> String {
    let units = [("GB", 1 << 30), ("MB", MEGABYTE), ("kB", 1 << 10)];
    match units.iter().find(|(_, size)| bytes >= 10 * size) {
        Some((unit, size)) => format!("{} {unit}", (bytes + size / 2) / size),
        None => format!("{bytes} bytes"),
    }
}
