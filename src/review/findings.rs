//! What the review has found about one statement, and how that becomes its entry.

use super::schema::TableId;
use super::{Blocks, TableUse, TableWork};
use std::collections::BTreeMap;

/// An entry names the largest of the tables that earlier statements have locked.
const MAX_HELD: usize = 5;

#[derive(Default)]
pub struct StatementFindings {
    /// The first is the entry's table.
    pub uses: Vec<(TableId, TableUse)>,
    pub safer: Vec<String>,
    pub warnings: Vec<String>,
    pub not_judged: Option<String>,
    /// It cannot run in a transaction, so earlier locks are gone, and its own end with it.
    pub stands_alone: bool,
}

/// The strongest blocking lock on each table in the transaction so far, and the line that took it.
#[derive(Default)]
pub struct HeldLocks(BTreeMap<TableId, (usize, TableUse)>);

impl StatementFindings {
    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Warns that no copy could show the work, and returns the guess.
    pub fn guess(&mut self, work: TableWork, reason: &str) -> TableWork {
        self.warn(format!("The work is a guess from the text: {reason}"));
        work
    }

    pub fn cannot_judge(&mut self, reason: impl Into<String>) {
        self.not_judged = Some(reason.into());
    }
}

impl HeldLocks {
    /// The locks that block more than a statement's own, if it scans or rewrites anything.
    pub fn during(&self, uses: &[(TableId, TableUse)]) -> Vec<(usize, TableUse)> {
        if uses.iter().all(|(_, each)| each.work == TableWork::None) {
            return Vec::new();
        }
        let mut held = Vec::new();
        for (id, earlier) in &self.0 {
            if !uses.iter().any(|(own, each)| own == id && each.blocks >= earlier.1.blocks) {
                held.push(earlier.clone());
            }
        }
        held.sort_by_key(|(_, each)| std::cmp::Reverse(each.bytes));
        held.truncate(MAX_HELD);
        held
    }

    pub fn add(&mut self, line: usize, uses: &[(TableId, TableUse)]) {
        for (id, each) in uses.iter().filter(|(_, each)| each.blocks != Blocks::Nothing) {
            if self.0.get(id).is_none_or(|(_, earlier)| earlier.blocks < each.blocks) {
                self.0.insert(*id, (line, TableUse { work: TableWork::None, ..each.clone() }));
            }
        }
    }
}
