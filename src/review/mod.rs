//! Says what statements would lock, and for how much work, without running them on the real tables.
//!
//! Lock modes come from a table of commands. Where the work depends on types, constraints or settings, the server
//! shows it on an empty temporary copy. Everything happens in one transaction, which is rolled back.

mod alter_table;
mod checks;
mod columns;
mod constraints;
mod copy;
mod dropped;
mod findings;
mod indexes;
mod lock;
mod partitions;
mod reviewer;
mod safer;
mod savepoint;
mod schema;
mod statements;
mod widening;

pub use lock::{Blocks, LockMode};

use crate::db::{Batch, Session, Transaction};
use crate::error::Result;
use crate::sql::command::{Form, Utility, Verb, possible_names};
use crate::sql::guard::Statement;
use findings::{HeldLocks, StatementFindings};
use reviewer::Reviewer;
use std::collections::HashSet;

/// Blocking a larger table for the length of a scan needs confirmation.
pub const LARGE_TABLE_BYTES: u64 = 100 * 1024 * 1024;

/// With more statements than this, their tables are read from the catalog at once.
const FEW_STATEMENTS: usize = 20;

#[derive(Clone, Copy)]
pub struct StatementToReview<'a> {
    /// In a script its line, and in a list its place, from 1.
    pub line: usize,
    pub statement: &'a Statement,
    /// What came before is committed first. A statement that cannot run in a transaction need not say so.
    pub begins_transaction: bool,
}

#[derive(Clone, Default)]
pub struct Review {
    pub entries: Vec<ReviewEntry>,
    /// A statement's line, and why it has no entry although it may lock a table.
    pub not_judged: Vec<(usize, String)>,
}

/// One statement on a table that exists already.
#[derive(Clone)]
pub struct ReviewEntry {
    pub line: usize,
    pub main: TableUse,
    pub others: Vec<TableUse>,
    /// Earlier statements' locks, with their lines, that block a table while this one scans or rewrites.
    pub held: Vec<(usize, TableUse)>,
    /// Statements that reach the same end without the long lock, if each is committed on its own.
    pub safer: Vec<String>,
    pub warnings: Vec<String>,
    /// LOCK is there to keep a table blocked during whatever follows.
    is_lock_command: bool,
}

#[derive(Clone)]
pub struct TableUse {
    pub table: String,
    /// With its indexes and partitions.
    pub bytes: u64,
    pub partitions: usize,
    pub lock: LockMode,
    pub blocks: Blocks,
    pub work: TableWork,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableWork {
    #[default]
    None,
    /// Building an index is one.
    Scan,
    Rewrite,
}

/// A large table that is blocked while a large table, itself or another, is scanned or rewritten, or by LOCK.
pub struct LongLock {
    pub entry: ReviewEntry,
    pub blocked: TableUse,
    pub worked: Option<TableUse>,
    /// The line that took the lock, if it is an earlier one.
    pub since: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReviewScope {
    Everything,
    /// Small tables are not copied, and functions are not searched.
    LargeTables,
}

/// No transaction stays open.
pub fn review(session: &mut Session, items: &[StatementToReview]) -> Result<Review> {
    run(session, items, ReviewScope::Everything)
}

/// Costs no round trip unless the text shows that a table may be blocked.
pub fn long_locks(session: &mut Session, items: &[StatementToReview]) -> Result<Vec<LongLock>> {
    if !items.iter().any(|item| may_block(item.statement)) {
        return Ok(Vec::new());
    }
    Ok(run(session, items, ReviewScope::LargeTables)?.entries.iter().filter_map(ReviewEntry::long_lock).collect())
}

/// Whether the text shows that the statement may take a lock that stops readers or writers.
pub fn may_block(statement: &Statement) -> bool {
    let command = &statement.command;
    match command.verb {
        Verb::Set | Verb::Grant => false,
        Verb::Do => command.changes_structure,
        _ => matches!(command.form, Form::Utility | Form::NonTransactional),
    }
}

fn run(session: &mut Session, items: &[StatementToReview], scope: ReviewScope) -> Result<Review> {
    let (mut transaction, _) = session.write(&|_| Batch::default(), false)?;
    let review = review_each(&mut transaction, items, scope);
    transaction.rollback();
    review
}

fn review_each(transaction: &mut Transaction, items: &[StatementToReview], scope: ReviewScope) -> Result<Review> {
    let mut reviewer = Reviewer::begin(transaction, scope, replaced_functions(items))?;
    let (mut review, mut held_locks) = (Review::default(), HeldLocks::default());
    if items.len() > FEW_STATEMENTS {
        reviewer.read_ahead(possible_table_names(items))?;
    }
    for item in items {
        statements::review(&mut reviewer, item.statement)?;
        reviewer.withhold_unsupported_forms();
        let StatementFindings { mut uses, safer, warnings, not_judged, stands_alone, is_lock_command } =
            std::mem::take(&mut reviewer.findings);
        review.not_judged.extend(not_judged.map(|reason| (item.line, reason)));
        uses.retain(|(id, _)| !reviewer.schema.table(*id).is_new);
        if item.begins_transaction || stands_alone {
            held_locks = HeldLocks::default();
        }
        let held = held_locks.during(&uses);
        if !stands_alone {
            held_locks.add(item.line, &uses);
        }
        let mut uses = uses.into_iter().map(|(_, each)| each);
        if let Some(main) = uses.next() {
            review.entries.push(ReviewEntry {
                line: item.line,
                main,
                others: uses.collect(),
                held,
                safer,
                warnings,
                is_lock_command,
            });
        }
    }
    Ok(review)
}

/// Every word of DDL may be a table's name. One that is missed here is only looked up later.
fn possible_table_names(items: &[StatementToReview]) -> HashSet<String> {
    let mut names = HashSet::new();
    for command in items.iter().map(|item| &item.statement.command) {
        names.extend(command.targets.iter().map(|name| name.last().to_owned()));
        names.extend(command.utilities.iter().flat_map(|each| possible_names(&each.sql)).map(|(name, _)| name));
    }
    names
}

/// The names of the functions and procedures that the statements replace or drop.
fn replaced_functions(items: &[StatementToReview]) -> HashSet<String> {
    let is_routine = |kind: &str| matches!(kind, "function" | "procedure");
    let mut names = Vec::new();
    for each in items.iter().flat_map(|item| &item.statement.command.utilities) {
        match &each.utility {
            Utility::Create(create) if create.or_replace && is_routine(&create.kind) => names.extend(&create.name),
            Utility::Drop(drop) if is_routine(&drop.kind) => names.extend(drop.names.iter().map(|each| &each.name)),
            _ => {}
        }
    }
    names.iter().map(|name| name.last().to_owned()).collect()
}

impl ReviewEntry {
    pub fn uses(&self) -> impl Iterator<Item = &TableUse> {
        std::iter::once(&self.main).chain(&self.others)
    }

    /// Whether some table is blocked for longer than a moment.
    pub fn blocks_while_working(&self) -> bool {
        self.uses().any(|each| each.work != TableWork::None)
            && (!self.held.is_empty() || self.uses().any(|each| each.blocks != Blocks::Nothing))
    }

    fn long_lock(&self) -> Option<LongLock> {
        let is_large = |each: &TableUse| each.bytes > LARGE_TABLE_BYTES;
        let worked = self.uses().find(|each| each.work != TableWork::None && is_large(each));
        if worked.is_none() && !self.is_lock_command {
            return None;
        }
        let own = self.uses().map(|each| (None, each));
        let earlier = self.held.iter().map(|(line, each)| (Some(*line), each));
        let (since, blocked) = own.chain(earlier).find(|(_, each)| each.blocks != Blocks::Nothing && is_large(each))?;
        Some(LongLock { entry: self.clone(), blocked: blocked.clone(), worked: worked.cloned(), since })
    }
}

impl TableWork {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Scan => "scan",
            Self::Rewrite => "rewrite",
        }
    }
}
