//! How far behind a standby is. The question travels with a read's BEGIN.

use super::batch::{Answers, for_version};

/// A standby that is no further behind counts as current.
const TOLERATED_SECONDS: f64 = 5.0;

pub fn sql(version: u32) -> String {
    for_version(include_str!("replica_lag.sql"), version)
}

pub fn read(answers: &Answers) -> Option<u64> {
    let seconds: f64 = answers.text("mcp_replica_lag")?.parse().ok()?;
    (seconds > TOLERATED_SECONDS).then(|| seconds.ceil() as u64)
}
