//! What a write call did. Confirmation, the audit file and the result all read this.

pub use crate::catalog::footprint::RowCounts;

use super::judge::Impact;
use super::progress::Progress;
use super::undo::Undone;
use crate::catalog::footprint::LockedRelation;
use crate::db::Written;
use crate::error::Error;
use crate::review::Review;
use crate::rows::Rows;
use crate::sql::command::{Command, Form, Verb};
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct Record {
    /// One for each statement that ran, except in a script.
    pub statements: Vec<StatementRecord>,
    /// What has been committed or, in a dry run, tried.
    pub done: Progress,
    /// Of the whole call.
    pub impact: Impact,
    pub confirmed_by: Option<Approver>,
    /// Its undo goes with this process.
    pub undo_is_temporary: bool,
    /// The tables whose rows may have changed without being counted.
    pub uncounted: Vec<String>,
    /// `track_counts` is on.
    pub tracks_counts: bool,
    /// What a rollback could not take back.
    pub surviving_sequences: Vec<SequenceValue>,
    /// In a dry run: the real run would need confirmation.
    pub would_ask: bool,
    /// In a dry run: the step from which on rows were only counted.
    pub counted_at: Option<usize>,
    /// A statement took a masked column's values to a column that is not masked.
    pub exposes_secret: bool,
    pub undone: Option<Undone>,
    /// The statement that an error is about, and whether we had added to its text.
    pub failed_at: Option<usize>,
    pub added_to_statement: bool,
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The SQLSTATE with which it failed, as expected.
    pub failed_with: Option<String>,
    /// What an upsert or MERGE did to its own table.
    pub own_rows: Option<RowCounts>,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatementEffects {
    /// Rows beyond the statement's own. None if the server does not count them.
    pub other_tables: Option<Vec<TableChange>>,
    /// Only a dry run shows them, and that is never stored.
    #[serde(skip)]
    pub locks: Vec<TableLock>,
    pub rewritten: Vec<String>,
    pub emptied: Vec<String>,
    pub dropped: Vec<String>,
}

/// The rows changed in one table, its partitions included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableChange {
    pub oid: u32,
    pub table: String,
    pub rows: RowCounts,
    /// The call created the table, or it is a materialized view, so nothing in it can be lost.
    pub is_expendable: bool,
    /// A trigger or an extension keeps its own books there, so an undo leaves them alone.
    pub is_incidental: bool,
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

impl StatementRecord {
    pub(super) fn of(command: &Command) -> Self {
        let purpose = match command.form {
            Form::Utility if command.verb == Verb::Set => Purpose::Setting,
            Form::Utility | Form::NonTransactional => Purpose::Structure,
            _ => Purpose::Data,
        };
        let effects = StatementEffects { other_tables: Some(Vec::new()), ..StatementEffects::default() };
        Self { command: command.tag.clone(), purpose, effects, ..Self::default() }
    }
}

impl TableChange {
    pub fn new(oid: u32, table: &str, rows: RowCounts) -> Self {
        Self { oid, table: table.to_owned(), rows, is_expendable: false, is_incidental: false }
    }

    /// For rows that are stored in `table`, and reported under its root.
    pub fn of(table: &LockedRelation, rows: RowCounts) -> Self {
        Self { is_expendable: table.kind == Some('m'), ..Self::new(table.root, &table.root_name, rows) }
    }

    pub fn rows_to_put_back(&self) -> u64 {
        if self.is_expendable || self.is_incidental { 0 } else { self.rows.total() }
    }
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
