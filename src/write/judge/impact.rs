//! What a call would cost, and whether that is within what was agreed to.

use crate::analysis::diagnosis::readable_bytes;
use crate::write::record::{RowCounts, TableChange};
use std::fmt;

/// A second run may exceed an agreed count by a tenth, or by this many rows, since other sessions go on writing.
const TOLERATED_ROWS: u64 = 10;

#[derive(Clone, Default)]
pub struct Impact {
    pub changes: Vec<TableChange>,
    /// The reasons to ask. Empty if there are none.
    pub concerns: Vec<Concern>,
    /// It was worked out before running, so triggers and functions may add to it.
    pub is_forecast: bool,
    /// Some count in `changes` is the planner's guess.
    pub is_estimate: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Concern {
    pub loss: Loss,
    /// The table or other object.
    pub subject: String,
    /// The column or policy, where agreeing to one does not cover another.
    part: String,
    detail: String,
    /// The table whose rows are at stake, and how many they are once they have been counted.
    pub table: Option<u32>,
    pub size: Option<TableSize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableSize {
    pub rows: u64,
    pub is_exact: bool,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Drop,
    Truncate,
    DropColumn,
    ChangeType,
    DetachPartition,
    SetSequenceBack,
    DisableRowSecurity,
    DisableTrigger,
    DropPolicy,
    GrantToPublic,
    /// A masked column's values go to a column that is not masked.
    ExposeSecret,
    /// A superuser runs SQL that the guard cannot read. Only a person can agree to that.
    DynamicSql,
    /// No reason to ask by itself, but the person must know.
    InBatches,
    /// A large table is blocked for the length of a scan or rewrite.
    LongLock,
    /// More than PG_CONFIRM_ROWS are updated or deleted.
    ManyRows,
    MostOfTable,
    /// The server does not count rows, so nobody can tell.
    Uncounted,
}

impl Impact {
    pub fn add_concern(&mut self, concern: Concern) {
        match self.concerns.iter_mut().find(|known| known.is_same(&concern)) {
            Some(known) => known.size = concern.size.or(known.size),
            None => self.concerns.push(concern),
        }
    }

    pub fn lost_rows(&self) -> u64 {
        self.changes.iter().filter(|change| !change.is_expendable).map(|change| change.rows.lost()).sum()
    }

    /// Whether a yes to this also answers for `actual`.
    pub fn covers(&self, actual: &Self) -> bool {
        actual.concerns.iter().all(|concern| {
            if concern.loss.is_about_counts() {
                return actual.changes.iter().all(|change| self.covers_change(change));
            }
            let rows = |concern: &Concern| concern.size.map(|size| size.rows);
            self.concerns.iter().any(|agreed| {
                agreed.is_same(concern) && rows(concern).zip(rows(agreed)).is_none_or(|(now, then)| is_near(now, then))
            })
        })
    }

    /// Widens what was agreed to by a further yes.
    pub fn extend(&mut self, further: &Self) {
        for concern in &further.concerns {
            self.add_concern(concern.clone());
        }
        self.changes.retain(|known| further.changes.iter().all(|change| change.table != known.table));
        self.changes.extend(further.changes.iter().cloned());
    }

    fn covers_change(&self, actual: &TableChange) -> bool {
        let agreed = self.changes.iter().find(|agreed| agreed.table == actual.table);
        let agreed = agreed.map_or(RowCounts::default(), |agreed| agreed.rows);
        actual.is_expendable || is_near(actual.rows.lost(), agreed.lost())
    }
}

impl Concern {
    pub fn new(loss: Loss, subject: &str) -> Self {
        Self { loss, subject: subject.to_owned(), part: String::new(), detail: String::new(), table: None, size: None }
    }

    pub fn about_table(loss: Loss, name: &str, oid: u32) -> Self {
        Self { table: Some(oid), ..Self::new(loss, name) }
    }

    pub fn part(self, part: &str, detail: String) -> Self {
        Self { part: part.to_owned(), detail, ..self }
    }

    fn is_same(&self, other: &Self) -> bool {
        self.loss == other.loss && self.subject == other.subject && self.part == other.part
    }
}

impl Loss {
    pub fn is_about_counts(self) -> bool {
        matches!(self, Self::ManyRows | Self::MostOfTable)
    }
}

/// One line for a person.
impl fmt::Display for Concern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { subject, detail, .. } = self;
        match self.loss {
            Loss::Drop => write!(out, "Drops {subject}"),
            Loss::Truncate => write!(out, "Empties {subject}"),
            Loss::DropColumn => write!(out, "Drops the column {detail} of {subject}"),
            Loss::ChangeType => write!(out, "May lose data by changing {detail} in {subject}"),
            Loss::DetachPartition => write!(out, "Detaches the partition {subject}"),
            Loss::SetSequenceBack if detail.is_empty() => write!(out, "May set back {subject}"),
            Loss::SetSequenceBack => write!(out, "Sets {subject} back {detail}"),
            Loss::DisableRowSecurity => write!(out, "Lifts row security on {subject}"),
            Loss::DisableTrigger => write!(out, "Disables a trigger ({detail}) on {subject}"),
            Loss::DropPolicy => write!(out, "Drops the policy {detail} on {subject}"),
            Loss::GrantToPublic => write!(out, "Grants {detail} on {subject} to PUBLIC"),
            Loss::ExposeSecret => write!(out, "Exposes the masked column {detail} as {subject}, which is not masked"),
            Loss::DynamicSql => {
                write!(out, "Lets a superuser run dynamic SQL (EXECUTE), which cannot be checked and can do anything")
            }
            Loss::InBatches => {
                write!(out, "Commits in batches of {detail}, with no undo. What triggers change is counted only so far")
            }
            Loss::LongLock => write!(out, "Blocks {detail}"),
            Loss::ManyRows => write!(out, "Updates or deletes {detail}"),
            Loss::MostOfTable => write!(out, "Updates or deletes {detail} of {subject}"),
            Loss::Uncounted => {
                write!(out, "May change rows of {subject}, which go uncounted since track_counts is off")
            }
        }?;
        let Some(TableSize { rows, is_exact, bytes }) = self.size else { return Ok(()) };
        let bytes = bytes.map(|bytes| format!(", {}", readable_bytes(bytes as i64))).unwrap_or_default();
        write!(out, " ({}{rows} rows{bytes})", if is_exact { "" } else { "about " })
    }
}

fn is_near(actual: u64, agreed: u64) -> bool {
    actual <= agreed + (agreed / 10).max(TOLERATED_ROWS)
}
