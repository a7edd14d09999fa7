//! What a call would cost, and whether that is within what was agreed to.

use crate::analysis::diagnosis::readable_bytes;
use crate::write::made::family;
use crate::write::record::{RowCounts, TableChange, add_change};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A second run may exceed an agreed count by a tenth, or by this many rows, since other sessions go on writing.
const TOLERATED_ROWS: u64 = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Impact {
    pub changes: Vec<TableChange>,
    /// The reasons to ask. Empty if there are none.
    pub concerns: Vec<Concern>,
    /// Why it cannot be undone. In a forecast, None is only an expectation.
    pub no_undo: Option<String>,
    /// It was worked out before running, so triggers and functions may add to it.
    pub is_forecast: bool,
    /// Some count in `changes` is the planner's guess.
    pub is_estimate: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub loss: Loss,
    /// The table or other object.
    pub subject: String,
    /// The column or policy, where agreeing to one does not cover another.
    pub part: String,
    detail: String,
    /// The table whose rows are at stake, and how many they are once they have been counted.
    pub table: Option<u32>,
    pub size: Option<TableSize>,
    /// The oid of what it is about and a column's number, or 0. If the call made that, it is no concern.
    pub object: Option<(u32, i16)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSize {
    pub rows: u64,
    pub is_exact: bool,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    /// Of a relation, and of anything else.
    Drop,
    DropDefinition,
    Truncate,
    DropColumn,
    ChangeType,
    /// A partition or other child leaves its parent.
    Detach,
    SetSequenceBack,
    DisableRowSecurity,
    DisableTrigger,
    DropPolicy,
    /// PUBLIC or an API role gains a privilege.
    Grant,
    /// Any other protection is lessened.
    Weakens,
    /// DDL changed something of which we have no earlier description.
    Unexamined,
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
    /// More than a few rows change, and they cannot be put back.
    NoUndo,
    /// The server does not count the rows, so nobody can tell what it did.
    Uncounted,
    Schedules,
    /// In an undo: triggers store other values than the kept ones.
    InexactUndo,
    /// A migration tool's ledger has the file's version.
    AppliedBefore,
    /// Another session is cancelled or ended.
    Signal,
    /// A role that was there is altered, or gains or loses a member.
    ChangesRole,
}

impl Impact {
    pub fn add_concern(&mut self, concern: Concern) {
        match self.concerns.iter_mut().find(|known| known.is_same(&concern)) {
            Some(known) => known.size = concern.size.or(known.size),
            None => self.concerns.push(concern),
        }
    }

    /// Adds the forecast for steps that come earlier.
    pub fn add(&mut self, mut earlier: Self) {
        std::mem::swap(self, &mut earlier);
        earlier.changes.into_iter().for_each(|change| add_change(&mut self.changes, change));
        earlier.concerns.into_iter().for_each(|concern| self.add_concern(concern));
        self.is_estimate |= earlier.is_estimate;
        self.no_undo = self.no_undo.take().or(earlier.no_undo);
    }

    /// One line for each concern. That it cannot be undone is said apart, unless it is the only reason.
    pub fn reasons(&self) -> impl Iterator<Item = String> {
        let is_said_apart = |concern: &&Concern| concern.loss == Loss::NoUndo && self.concerns.len() > 1;
        self.concerns.iter().filter(move |concern| !is_said_apart(concern)).map(ToString::to_string)
    }

    pub fn lost_rows(&self) -> u64 {
        self.changes.iter().filter(|change| !change.is_expendable).map(|change| change.rows.lost()).sum()
    }

    /// Whether a yes to this also answers for `actual`.
    pub fn covers(&self, actual: &Self) -> bool {
        actual.concerns.iter().all(|concern| {
            let loses_rows = concern.loss == Loss::NoUndo || concern.loss.takes_values();
            if loses_rows && self.no_undo.is_none() && actual.no_undo.is_some() {
                return false;
            } else if concern.loss.is_about_counts() {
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
        self.no_undo = further.no_undo.clone().or(self.no_undo.take());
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
        Self {
            loss,
            subject: subject.to_owned(),
            part: String::new(),
            detail: String::new(),
            table: None,
            size: None,
            object: None,
        }
    }

    /// For an object that holds no rows. `name` has no schema, and `table` is empty unless it belongs to one.
    pub fn dropped(kind: &str, name: &str, table: &str) -> Self {
        let on = if table.is_empty() { String::new() } else { format!(" on {table}") };
        Self::new(Loss::DropDefinition, &([family(kind), name.to_owned()].join(" ").trim_end().to_owned() + &on))
    }

    pub fn about_table(loss: Loss, name: &str, oid: u32) -> Self {
        Self { table: Some(oid), ..Self::new(loss, name).about(oid, 0) }
    }

    pub fn about(self, oid: u32, column: i16) -> Self {
        Self { object: Some((oid, column)), ..self }
    }

    pub fn part(self, part: &str, detail: String) -> Self {
        Self { part: part.to_owned(), detail, ..self }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.loss == other.loss && self.subject == other.subject && self.part == other.part
    }
}

impl Loss {
    /// Whether rows or values may go, so that it matters if they can be put back.
    pub fn takes_values(self) -> bool {
        matches!(self, Self::Drop | Self::Truncate | Self::DropColumn | Self::ChangeType)
    }

    pub fn is_about_counts(self) -> bool {
        matches!(self, Self::ManyRows | Self::MostOfTable | Self::NoUndo)
    }
}

/// One line for a person.
impl fmt::Display for Concern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { subject, detail, .. } = self;
        match self.loss {
            Loss::Drop | Loss::DropDefinition => write!(out, "Drops {subject}"),
            Loss::Truncate => write!(out, "Empties {subject}"),
            Loss::DropColumn => write!(out, "Drops the column {detail} of {subject}"),
            Loss::ChangeType => write!(out, "May lose data by changing {detail} in {subject}"),
            Loss::Detach => write!(out, "Detaches {subject} from its parent"),
            Loss::SetSequenceBack if detail.is_empty() => write!(out, "May set back {subject}"),
            Loss::SetSequenceBack => write!(out, "Sets {subject} back {detail}"),
            Loss::DisableRowSecurity => write!(out, "Lifts row security on {subject}"),
            Loss::DisableTrigger => write!(out, "Disables a trigger ({detail}) on {subject}"),
            Loss::DropPolicy => write!(out, "Drops the policy {detail} on {subject}"),
            Loss::Grant => write!(out, "Grants {detail} on {subject} to {}", self.part),
            Loss::Weakens => write!(out, "Protects {subject} less: {detail}"),
            Loss::Unexamined => write!(out, "Changes {subject}, and we could not tell how"),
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
            Loss::NoUndo => write!(out, "Changes {detail} rows, and cannot be undone"),
            Loss::Uncounted => write!(out, "May change rows of {subject}, which cannot be counted"),
            Loss::Schedules => write!(out, "Schedules work that runs later, unchecked, through {subject}"),
            Loss::InexactUndo => write!(out, "Triggers on {subject} store other values than the old ones in {detail}"),
            Loss::ChangesRole => write!(out, "Changes the role {subject}: {}", self.part),
            Loss::Signal => write!(out, "{subject}: {detail}"),
            Loss::AppliedBefore => write!(out, "Runs version {} again, which {subject} lists as applied", self.part),
        }?;
        let Some(TableSize { rows, is_exact, bytes }) = self.size else { return Ok(()) };
        let bytes = bytes.map(|bytes| format!(", {}", readable_bytes(bytes as i64))).unwrap_or_default();
        write!(out, " ({}{rows} rows{bytes})", if is_exact { "" } else { "about " })
    }
}

fn is_near(actual: u64, agreed: u64) -> bool {
    actual <= agreed + (agreed / 10).max(TOLERATED_ROWS)
}
