//! Finds out who keeps a statement waiting. A wait leaves no trace once it has timed out, so another connection
//! looks shortly before that.

use super::batch::Batch;
use super::connect::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
struct Blocker {
    wanted: String,
    /// None for a prepared transaction.
    pid: Option<u32>,
    granted: bool,
    mode: String,
    is_on_table: bool,
    about: String,
}

/// What PostgreSQL says of the backend's index build, VACUUM or CLUSTER.
pub fn phase(helper: &mut Connection, ours: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct PhaseRow {
        phase: String,
    }
    Some(look_up::<PhaseRow>(helper, include_str!("phase.sql"), ours)?.phase)
}

fn look_up<T: DeserializeOwned>(helper: &mut Connection, sql: &str, ours: &str) -> Option<T> {
    let mut batch = Batch::default();
    batch.look_up("seen", &sql.replace("$ours", ours), &[]);
    helper.ask(batch)?.rows("seen").ok()?.pop()
}

/// A sentence on what the backend waits for, if it does. `ours` picks it out of pg_stat_activity.
pub fn find(helper: &mut Connection, ours: &str) -> Option<String> {
    let blocker: Blocker = look_up(helper, include_str!("blockers.sql"), ours)?;
    let who = match blocker.pid {
        Some(pid) => format!("pid {pid} ({})", blocker.about),
        None => "a prepared transaction".to_owned(),
    };
    let verb = if blocker.granted { "holds" } else { "is ahead in the queue for" };
    let what = if blocker.is_on_table { &blocker.mode } else { "it" };
    Some(format!("It waited for {}; {who} {verb} {what}.", blocker.wanted))
}

/// How the backend keeps others from a table, if it does. None if the look failed.
pub fn blocking(helper: &mut Connection, ours: &str) -> Option<Option<String>> {
    #[derive(Deserialize)]
    struct Blocking {
        how: String,
    }
    let mut batch = Batch::default();
    batch.look_up("blocking", &include_str!("blocking.sql").replace("$ours", ours), &[]);
    let found: Vec<Blocking> = helper.ask(batch)?.rows("blocking").ok()?;
    Some(found.into_iter().next().map(|blocking| blocking.how))
}
