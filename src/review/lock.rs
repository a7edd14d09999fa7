//! Lock modes, and which of them each subcommand of ALTER TABLE takes.

use crate::sql::shape::{self, Tokens};

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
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
const NAMES: [(Lock, &str); 8] = [
    (Lock::AccessShare, "AccessShareLock"),
    (Lock::RowShare, "RowShareLock"),
    (Lock::RowExclusive, "RowExclusiveLock"),
    (Lock::ShareUpdateExclusive, "ShareUpdateExclusiveLock"),
    (Lock::Share, "ShareLock"),
    (Lock::ShareRowExclusive, "ShareRowExclusiveLock"),
    (Lock::Exclusive, "ExclusiveLock"),
    (Lock::AccessExclusive, "AccessExclusiveLock"),
];

/// The subcommands that take less than ACCESS EXCLUSIVE, and since which version. Names of columns and constraints
/// are left out.
const LESSER_LOCKS: &[(&str, u32, Lock)] = &[
    ("add foreign key", 90500, Lock::ShareRowExclusive),
    ("enable trigger", 90500, Lock::ShareRowExclusive),
    ("enable always trigger", 90500, Lock::ShareRowExclusive),
    ("enable replica trigger", 90500, Lock::ShareRowExclusive),
    ("disable trigger", 90500, Lock::ShareRowExclusive),
    ("alter set statistics", 90400, Lock::ShareUpdateExclusive),
    ("alter set (", 90400, Lock::ShareUpdateExclusive),
    ("alter reset (", 90400, Lock::ShareUpdateExclusive),
    ("validate constraint", 90400, Lock::ShareUpdateExclusive),
    ("cluster on", 90400, Lock::ShareUpdateExclusive),
    ("set without cluster", 90400, Lock::ShareUpdateExclusive),
    ("set (", 90600, Lock::ShareUpdateExclusive),
    ("reset (", 90600, Lock::ShareUpdateExclusive),
    ("attach partition", 120000, Lock::ShareUpdateExclusive),
];

/// The storage parameters that change what a query sees.
const EXCLUSIVE_PARAMETERS: &str = "user_catalog_table security_barrier security_invoker check_option";

impl Lock {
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

    /// From the words between IN and MODE.
    pub(super) fn named(words: Tokens) -> Option<Self> {
        let written = words.iter().map(|word| word.text).collect::<String>() + "Lock";
        NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(&written)).map(|(lock, _)| *lock)
    }

    pub(super) fn of_subcommand(action: Tokens, version: u32) -> Self {
        if shape::starts_with(action, "detach") && shape::find(action, "concurrently finalize").is_some() {
            return Self::ShareUpdateExclusive;
        }
        if shape::starts_with_any(action, "set reset") && action.iter().any(|it| it.is_any(EXCLUSIVE_PARAMETERS)) {
            return Self::AccessExclusive;
        }
        let words = match shape::after_any(action, &["add constraint", "alter column", "alter"]) {
            Some(named) => [&action[..1], shape::tail(named, 1)].concat(),
            None => action.to_vec(),
        };
        let lesser =
            LESSER_LOCKS.iter().find(|(start, since, _)| version >= *since && shape::starts_with(&words, start));
        lesser.map_or(Self::AccessExclusive, |(_, _, lock)| *lock)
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
