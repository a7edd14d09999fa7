//! Lock modes, and which of them each subcommand of ALTER TABLE takes.

use crate::sql::command::{ClauseKind, ColumnAction, ConstraintAction, TableAction};

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocks {
    Nothing,
    Writes,
    ReadsAndWrites,
}

/// As `pg_locks` has them.
const NAMES: [(LockMode, &str); 8] = [
    (LockMode::AccessShare, "AccessShareLock"),
    (LockMode::RowShare, "RowShareLock"),
    (LockMode::RowExclusive, "RowExclusiveLock"),
    (LockMode::ShareUpdateExclusive, "ShareUpdateExclusiveLock"),
    (LockMode::Share, "ShareLock"),
    (LockMode::ShareRowExclusive, "ShareRowExclusiveLock"),
    (LockMode::Exclusive, "ExclusiveLock"),
    (LockMode::AccessExclusive, "AccessExclusiveLock"),
];

/// The storage parameters that change what a query sees.
const EXCLUSIVE_PARAMETERS: [&str; 4] = ["user_catalog_table", "security_barrier", "security_invoker", "check_option"];

impl LockMode {
    /// A foreign key has triggers at both ends, on every partition. Whatever creates one of them takes this lock on
    /// the other end.
    pub(super) const TO_ADD_KEY: Self = Self::ShareRowExclusive;
    /// And whatever drops one takes this.
    pub(super) const TO_DROP_KEY: Self = Self::AccessExclusive;

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn blocks(self) -> Blocks {
        match self {
            Self::AccessExclusive => Blocks::ReadsAndWrites,
            Self::Share | Self::ShareRowExclusive | Self::Exclusive => Blocks::Writes,
            _ => Blocks::Nothing,
        }
    }

    /// From the words between IN and MODE, without their spaces.
    pub(super) fn named(words: &str) -> Option<Self> {
        let written = format!("{words}Lock");
        NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(&written)).map(|(lock, _)| *lock)
    }

    /// A subcommand takes ACCESS EXCLUSIVE unless a lesser lock is listed here, with the version that brought it.
    pub(super) fn of_subcommand(action: &TableAction, version: u32) -> Self {
        let (lesser, since) = match action {
            TableAction::AddConstraint(new) if new.kind == ClauseKind::ForeignKey => (Self::ShareRowExclusive, 90500),
            TableAction::EnableTrigger | TableAction::DisableTrigger(_) => (Self::ShareRowExclusive, 90500),
            TableAction::AlterColumn(_, ColumnAction::SetStatistics)
            | TableAction::AlterConstraint(_, ConstraintAction::Validate)
            | TableAction::SetClusterIndex
            | TableAction::DetachPartition { is_concurrent: true, .. } => (Self::ShareUpdateExclusive, 90400),
            TableAction::SetParameters(names) if !names.iter().any(|name| EXCLUSIVE_PARAMETERS.contains(&&**name)) => {
                (Self::ShareUpdateExclusive, 90600)
            }
            TableAction::AttachPartition { .. } => (Self::ShareUpdateExclusive, 120000),
            _ => return Self::AccessExclusive,
        };
        if version >= since { lesser } else { Self::AccessExclusive }
    }
}

impl Blocks {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Writes => "writes",
            Self::ReadsAndWrites => "reads and writes",
        }
    }
}
