//! `expect_rows`: the rows that a statement changed, which its command tag may not tell.

use super::measure::Measurement;
use super::record::rows_of;
use super::request::Step;
use crate::catalog::preview::Preview;
use crate::error::{Error, Kind, Result};
use std::collections::BTreeSet;

/// `tagged` is the count in the command tag.
pub fn check(step: &Step, tagged: u64, measured: &Measurement, preview: &Preview, tracks_counts: bool) -> Result<()> {
    let Some(expected) = step.expect_rows else { return Ok(()) };
    let is_plain = step.command().change.is_some() && !step.has_nested_changes();
    let per_target = rows_per_target(measured, preview);
    let changed = match () {
        () if is_plain => tagged,
        () if step.has_nested_changes() && !per_target.is_empty() => {
            per_target.iter().sum::<u64>() + measured.temporary_rows
        }
        () => measured.rows() + measured.temporary_rows,
    };
    // A query that changes nothing can assert how many rows it found. Rows that WITH moves from one table to another
    // count once.
    let found_as_expected = changed == 0 && tagged == expected && !step.has_nested_changes() && tracks_counts;
    let moved_as_expected = !is_plain && !per_target.is_empty() && per_target.iter().all(|rows| *rows == expected);
    if !is_plain && !tracks_counts {
        return Err(Error::refused(
            "This statement's rows cannot be counted, since track_counts is off. Drop expect_rows.",
        ));
    }
    if changed == expected || found_as_expected || moved_as_expected {
        return Ok(());
    }
    let actual =
        if changed == 0 && step.command().verb == crate::sql::command::Verb::Select && !step.has_nested_changes() {
            tagged
        } else {
            changed
        };
    Err(Error::new(
        Kind::UnexpectedRows,
        format!("Expected {expected} row(s) but {actual} were affected; it was rolled back"),
    )
    .with("rows_affected", actual)
    .hint("Check the WHERE clause; dry_run without expect_rows shows the rows."))
}

/// Whether `expect_rows`, which has matched, covers every row that the step updated or deleted.
pub fn announces_every_loss(step: &Step, measured: &Measurement, preview: &Preview, tagged: u64) -> bool {
    let lost: u64 = measured.changes.iter().map(|change| change.rows.lost()).sum();
    let is_plain = step.command().change.is_some() && !step.has_nested_changes();
    let lost_elsewhere = preview
        .target()
        .is_some_and(|table| table.kind != 'v' && is_plain && rows_of(&measured.changes, table.root).lost() < lost);
    lost == 0
        || (step.expect_rows.is_some_and(|expected| lost <= expected.max(if is_plain { tagged } else { 0 }))
            && !lost_elsewhere)
}

fn rows_per_target(measured: &Measurement, preview: &Preview) -> Vec<u64> {
    let targets = preview.tables.iter().filter(|table| !table.temporary);
    // A view's rows are counted in the tables under it, which are not known here.
    if targets.clone().any(|table| table.kind == 'v') {
        return Vec::new();
    }
    let roots: BTreeSet<u32> = targets.map(|table| table.root).collect();
    roots.into_iter().map(|root| rows_of(&measured.changes, root).total()).collect()
}
