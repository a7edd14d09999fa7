//! The topic `now`, which takes a few seconds and so runs only when it is named.

use super::topics::Checkup;
use crate::analysis::diagnosis::{Finding, now};
use crate::catalog::health::{Activity, Snapshot};
use serde_json::json;

pub const NAME: &str = "now";
pub const POINTER: &str = "For what is slow or busy at this moment, pass the topic now.";

pub fn check(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let Some(sampling) = &snapshot.sampling else { return Vec::new() };
    checkup.require_all_sessions("what other roles run");
    checkup.require(checkup.server.version >= 90600, "waits other than for locks need PostgreSQL 9.6");
    checkup.require(
        snapshot.overview.statements_schema.is_some(),
        "pg_stat_statements is not installed in this database, so no statement is compared with its past",
    );
    let (samples, statements) = (checkup.read(&sampling.samples), checkup.read(&sampling.statements));
    if !samples.is_empty() {
        let sampled = json!({
            "seconds": sampling.seconds.round() as i64,
            "samples": samples.len(),
            "mean_active_sessions": now::active_sessions(samples),
        });
        checkup.details.insert("sampled".into(), sampled);
        checkup.show("running", now::running(samples));
    }
    if !statements.is_empty() {
        checkup.show("finished", statements.iter().map(now::finished));
    }
    now::findings(samples, statements)
}

/// Whether the default diagnosis should point here: statements are running, or it blames one by its totals.
pub fn would_help(snapshot: &Snapshot, findings: &[(&str, Finding)]) -> bool {
    let is_running = |session: &Activity| !session.background && session.state.as_deref() == Some("active");
    snapshot.sessions.iter().flatten().any(is_running) || findings.iter().any(|(topic, _)| *topic == "queries")
}
