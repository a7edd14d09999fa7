//! Keeps a write from blocking a table for long: a dry run is stopped, and a real run is asked about first.

use super::judge::{Concern, Loss};
use super::record::{Ending, Record, StoppedDryRun};
use super::request::WriteRequest;
use crate::analysis::diagnosis::readable_bytes;
use crate::db::Session;
use crate::error::Result;
use crate::review::{self, LongLock, StatementToReview, TableWork};

/// Starts the clock of a dry run. Call `conclude_dry_run` when it has ended.
pub fn limit_dry_run(session: &Session, request: &WriteRequest) {
    if request.is_dry {
        session.watch().limit_blocking(request.steps.iter().any(|step| review::may_block(&step.statement)));
    }
}

/// Ends the clock, and tells the reader of the `long_locks` that a real run would ask about.
pub fn conclude_dry_run(
    session: &mut Session,
    items: &[StatementToReview],
    record: &mut Record,
    long_locks: Vec<Concern>,
) {
    review_if_stopped(session, items, record);
    for concern in long_locks.into_iter().filter(|_| matches!(record.ending, Ending::DryRun)) {
        record.impact.add_concern(concern);
        record.would_ask = true;
    }
}

/// Puts the review in place of the failure, if the clock has stopped the dry run.
fn review_if_stopped(session: &mut Session, items: &[StatementToReview], record: &mut Record) {
    let Some(how) = session.watch().stopped_for_blocking() else { return session.watch().end_blocking_limit() };
    // While the call counts as stopped, this closes the connection, which a late cancellation may still reach.
    session.release();
    session.watch().end_blocking_limit();
    if !matches!(record.ending, Ending::Failed(_)) {
        return;
    }
    let line = record.failed_at.and_then(|index| items.get(index)).map(|item| item.line).filter(|_| items.len() > 1);
    // What its notices quote may be secret.
    *record = Record { exposes_secret: record.exposes_secret, ..Record::default() };
    match review::review(session, items) {
        Ok(review) => record.stopped = Some(StoppedDryRun { how, line, review }),
        Err(error) => record.ending = Ending::Failed(error),
    }
}

/// The large tables that would be blocked during a scan or rewrite, or by LOCK.
pub fn long_locks(session: &mut Session, items: &[StatementToReview]) -> Result<Vec<Concern>> {
    Ok(review::long_locks(session, items)?.iter().map(|lock| concern(lock, items.len() > 1)).collect())
}

fn concern(LongLock { entry, blocked, worked, since }: &LongLock, names_line: bool) -> Concern {
    let actor = if names_line { format!("line {}", entry.line) } else { "it".to_owned() };
    let mut detail = format!("{} of {} ", blocked.blocks.name(), blocked.table);
    let size = readable_bytes(worked.as_ref().unwrap_or(blocked).bytes as i64);
    if let Some(worked) = worked {
        let verb = if worked.work == TableWork::Rewrite { "rewrites" } else { "scans" };
        let object = if worked.table == blocked.table { "the table" } else { &worked.table };
        detail += &format!("while {actor} {verb} {object} ({size})");
    } else {
        detail += &format!("({size}) until commit, since {actor} locks the table");
    }
    if let Some(since) = since {
        detail += &format!(", since the lock of line {since} is held until commit. Safer: a call for each");
    } else if !entry.safer.is_empty() {
        let manner = if entry.safer.len() > 1 { ", in a call each" } else { "" };
        detail += &format!(". Safer{manner}: {}", entry.safer.join("; "));
    }
    Concern::new(Loss::LongLock, &blocked.table).part(&entry.line.to_string(), detail)
}
