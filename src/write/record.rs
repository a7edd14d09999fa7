//! What a write call did. Confirmation, the audit file and the result all read this.

pub use crate::catalog::footprint::RowCounts;

use super::judge::Impact;
use crate::db::Written;
use crate::error::Error;
use crate::review::Review;
use crate::rows::Rows;

#[derive(Default)]
pub struct Record {
    /// One for each statement, if they all ran.
    pub statements: Vec<StatementRecord>,
    /// Of the whole call.
    pub impact: Impact,
    pub confirmed_by: Option<Approver>,
    /// The id that undoes it, or why there is none. None if nothing changed.
    pub undo: Option<Result<String, String>>,
    /// What a rollback could not take back.
    pub surviving_sequences: Vec<SequenceValue>,
    /// In a dry run: the real run would need confirmation.
    pub would_ask: bool,
    /// A statement took a masked column's values to a column that is not masked.
    pub exposes_secret: bool,
    /// In an undo: the rows that it put back.
    pub restored: Vec<TableChange>,
    /// In an undo: where triggers kept rows from coming back as they were.
    pub left_different: Vec<Difference>,
    /// The statement that an error is about.
    pub failed_at: Option<usize>,
    pub stopped: Option<StoppedDryRun>,
    pub ending: Ending,
}

/// A dry run that blocked a table for too long, and the review that stands in for its results.
pub struct StoppedDryRun {
    /// Such as "held ShareLock on public.orders".
    pub how: String,
    pub line: Option<usize>,
    pub review: Review,
}

#[derive(Default)]
pub enum Ending {
    Committed,
    #[default]
    DryRun,
    /// Nothing was committed. The token lets the same call through.
    NeedsConfirmation {
        token: String,
    },
    /// Nothing was committed, and the person's answer will come with another call.
    Asked,
    Failed(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approver {
    Person,
    Token,
    ExpectRows,
    /// It would have needed confirmation, but the caller is one that goes ahead.
    Nobody,
}

#[derive(Default)]
pub struct StatementRecord {
    /// Such as "UPDATE" or "CREATE TABLE".
    pub command: String,
    pub purpose: Purpose,
    pub written: Written,
    pub effects: StatementEffects,
    /// A dry run's samples.
    pub before: Option<Rows>,
    pub after: Option<Rows>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Data,
    Structure,
    Setting,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatementEffects {
    /// Rows beyond the statement's own. None if the server does not count them.
    pub other_tables: Option<Vec<TableChange>>,
    pub locks: Vec<TableLock>,
    pub rewritten: Vec<String>,
    pub emptied: Vec<String>,
    pub dropped: Vec<String>,
}

/// The rows changed in one table, its partitions included.
#[derive(Clone, Debug, PartialEq)]
pub struct TableChange {
    pub oid: u32,
    pub table: String,
    pub rows: RowCounts,
    /// The call created the table, or it is a materialized view, so nothing in it can be lost.
    pub is_expendable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableLock {
    pub table: String,
    pub mode: &'static str,
    pub blocks: &'static str,
}

pub struct SequenceValue {
    pub name: String,
    pub last_value: Option<i64>,
}

pub struct Difference {
    pub table: String,
    pub rows: u64,
    pub columns: Vec<String>,
}

impl Approver {
    pub fn name(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Token => "token",
            Self::ExpectRows => "expect_rows",
            Self::Nobody => "nobody",
        }
    }
}

/// Adds `change` to the entry for its table.
pub fn add_change(changes: &mut Vec<TableChange>, change: TableChange) {
    match changes.iter_mut().find(|known| known.oid == change.oid) {
        Some(known) => known.rows.add(change.rows),
        None if change.rows.total() > 0 => changes.push(change),
        None => {}
    }
}

pub fn rows_of(changes: &[TableChange], oid: u32) -> RowCounts {
    changes.iter().find(|change| change.oid == oid).map(|change| change.rows).unwrap_or_default()
}
