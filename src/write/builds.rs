//! A concurrent build commits its index before filling it, so one that fails leaves it invalid: of no use to queries,
//! yet kept up by every write. This removes ours, and keeps anyone's from passing for a finished index.
//! A concurrent detach commits half way too, and one that fails then says how to finish it.

use crate::catalog::invalid_indexes::{self, InvalidIndex, InvalidIndexes, PendingDetach};
use crate::db::{Session, Transaction};
use crate::error::{Error, Kind, Result};
use crate::journal::PARTLY_DONE;
use crate::sql::command::{Command, Danger, Form, IndexBuild, Name, Verb};
use crate::sql::guard::Statement;
use std::time::Duration;

/// For each step of a clean-up. Dropping an index waits for every transaction that has used its table.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(5);
/// A backend that was terminated takes a moment to give up its locks.
const LOOKS: usize = 5;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// Runs a statement that cannot run in a transaction. `on_start` has the last word before it is sent.
pub fn run_outside_transaction(
    session: &mut Session,
    statement: &Statement,
    on_start: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let command = &statement.command;
    for danger in &command.dangers {
        if let Danger::DetachPartition { partition, .. } = danger {
            return detach(session, statement, partition, on_start);
        }
    }
    let build = command.index_builds.first().filter(|_| is_concurrent(command));
    let Some(build) = build else {
        let outcome = session.write_outside_transaction(statement, is_concurrent(command), on_start);
        return outcome.map_err(|error| match error.kind {
            Kind::Timeout if command.verb == Verb::Drop => {
                error.with("note", "The index may be invalid by now. Repeat the statement to finish dropping it.")
            }
            _ => error,
        });
    };
    let before = invalid_indexes::around(&mut session.read()?, build)?;
    refuse_namesake(build, &before)?;
    let mut has_started = false;
    let outcome = session.write_outside_transaction(statement, true, || on_start().map(|()| has_started = true));
    match outcome {
        // Another build may have taken the name, and failed, while we waited for the table.
        Ok(()) if before.is_busy => check_skipped_builds(&mut session.read()?, command),
        Ok(()) => Ok(()),
        // A name that is taken shows that ours was never made.
        Err(error) if !has_started || error.sqlstate() == Some("42P07") => Err(error),
        Err(error) => Err(clean_up(session, build, &before, error)),
    }
}

fn detach(
    session: &mut Session,
    statement: &Statement,
    partition: &Name,
    on_start: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let was_pending = invalid_indexes::pending_detach(&mut session.read()?, partition)?.is_some();
    let mut has_started = false;
    let error = match session.write_outside_transaction(statement, false, || on_start().map(|()| has_started = true)) {
        Err(error) if has_started => error,
        outcome => return outcome,
    };
    let look = |session: &mut Session| invalid_indexes::pending_detach(&mut session.read()?, partition);
    Err(match session.despite_stop(CLEAN_UP_LIMIT, look) {
        Ok(None) => error,
        Ok(Some(pending)) if was_pending => with_way_to_finish(error, &pending),
        Ok(Some(pending)) => with_way_to_finish(error, &pending).with(PARTLY_DONE, true),
        Err(_) => Error::outcome_unknown("the detach failed, and its state could not be read").hint(
            "If pg_inherits.inhdetachpending is true for the partition, repeat the statement with FINALIZE in place of \
             CONCURRENTLY.",
        ),
    })
}

fn with_way_to_finish(mut error: Error, PendingDetach { parent, partition }: &PendingDetach) -> Error {
    log::warn!("The detach of {partition} from {parent} is pending");
    error.message = format!(
        "The detach of {partition} is half done: it keeps its rows, but new queries of {parent} neither see them nor \
         add to them"
    );
    error
        .with("finish_with", format!("ALTER TABLE {parent} DETACH PARTITION {partition} FINALIZE"))
        .hint("It cannot be taken back. Run finish_with once the older transactions on the table have ended.")
}

/// For after a statement has run. IF NOT EXISTS goes by the name alone, and so passes over an index that is unusable.
pub fn check_skipped_builds(transaction: &mut Transaction, command: &Command) -> Result<()> {
    for build in &command.index_builds {
        if matches!(build, IndexBuild::New { if_not_exists: true, .. }) {
            refuse_namesake(build, &invalid_indexes::around(transaction, build)?)?;
        }
    }
    Ok(())
}

/// These wait for old transactions as if for locks, and hold up no reader or writer meanwhile.
fn is_concurrent(command: &Command) -> bool {
    command.form == Form::NonTransactional && (command.builds_index || command.verb == Verb::Drop)
}

fn refuse_namesake(build: &IndexBuild, found: &InvalidIndexes) -> Result<()> {
    let IndexBuild::New { name: Some(wanted), .. } = build else { return Ok(()) };
    let Some(InvalidIndex { name, may_be_building, .. }) = found.indexes.iter().find(|it| it.bare_name == *wanted)
    else {
        return Ok(());
    };
    let first = if *may_be_building { "Another session may still be building it. If not, run" } else { "Run" };
    Err(Error::new(Kind::Conflict, format!("The index {name} exists but is invalid, so no query can use it"))
        .hint(format!("{first} DROP INDEX CONCURRENTLY {name}, and create it again.")))
}

/// Adds to `error` what became of the index.
fn clean_up(session: &mut Session, build: &IndexBuild, before: &InvalidIndexes, mut error: Error) -> Error {
    let outcome = session.despite_stop(CLEAN_UP_LIMIT, |session| remove_leftovers(session, build, before));
    let Ok(Leftovers { dropped, kept }) = outcome else {
        log::warn!("A failed concurrent build may have left an invalid index");
        return error.with("note", "An invalid index may be left behind. pg_describe_table shows it; drop it.");
    };
    if error.kind == Kind::OutcomeUnknown && !dropped.is_empty() && matches!(build, IndexBuild::New { .. }) {
        error = Error::new(Kind::Timeout, "The build was stopped before it had finished").hint("Try again.");
    }
    if !dropped.is_empty() {
        error = error.with("dropped_invalid_indexes", dropped);
    }
    if kept.is_empty() {
        return error;
    }
    log::warn!("A failed concurrent build may have left these invalid indexes: {}", kept.join(", "));
    error.with("invalid_indexes", kept).with(
        "note",
        "These are left, since another session is using the table or may have made them. They slow writes: once \
         pg_diagnose lists them as invalid, use DROP INDEX CONCURRENTLY.",
    )
}

#[derive(Default)]
struct Leftovers {
    dropped: Vec<String>,
    kept: Vec<String>,
}

fn remove_leftovers(session: &mut Session, build: &IndexBuild, before: &InvalidIndexes) -> Result<Leftovers> {
    let mut suspects = Vec::new();
    for _ in 0..LOOKS {
        suspects = invalid_indexes::around(&mut session.read()?, build)?.indexes;
        suspects.retain(|index| could_make(build, index) && before.indexes.iter().all(|old| old.oid != index.oid));
        session.release();
        if suspects.iter().all(|index| !index.may_be_building) {
            break;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    // The catalog does not say who made an index. But builds on a table take turns, so if none was ahead of ours,
    // ours came first.
    let are_ours = match build {
        IndexBuild::New { name: Some(_), .. } => true,
        IndexBuild::New { name: None, .. } => !before.is_busy && suspects.len() == 1,
        IndexBuild::Again(_) | IndexBuild::AgainInSchema(_) => !before.is_busy,
    };
    let mut leftovers = Leftovers::default();
    let mut may_drop = are_ours;
    for InvalidIndex { name, may_be_building, .. } in suspects {
        // What held up one drop would hold up the next.
        may_drop = may_drop && !may_be_building && drop_index(session, &name).is_ok();
        if may_drop { leftovers.dropped.push(name) } else { leftovers.kept.push(name) }
    }
    Ok(leftovers)
}

fn could_make(build: &IndexBuild, index: &InvalidIndex) -> bool {
    let stem = index.bare_name.trim_end_matches(|last: char| last.is_ascii_digit());
    match build {
        IndexBuild::New { name: Some(name), .. } => index.bare_name == *name,
        IndexBuild::New { name: None, .. } => stem.ends_with("_idx"),
        IndexBuild::Again(_) | IndexBuild::AgainInSchema(_) => stem.ends_with("_ccnew") || stem.ends_with("_ccold"),
    }
}

fn drop_index(session: &mut Session, name: &str) -> Result<()> {
    session.write_outside_transaction(&Statement::drop_index(name)?, true, || Ok(()))
}
