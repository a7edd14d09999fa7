//! What the review has found about one statement, and how that becomes its entry.

use super::schema::TableId;
use super::{Blocks, TableUse, TableWork};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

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
    pub is_lock_command: bool,
}

/// The strongest blocking lock on each table in the transaction so far, and the line that took it.
#[derive(Default)]
pub struct HeldLocks {
    by_table: HashMap<TableId, (usize, TableUse)>,
    largest_first: BTreeSet<(Reverse<u64>, TableId)>,
}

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

    pub fn goes_table_by_table(&mut self, what_it_does: &str) {
        self.stands_alone = true;
        self.cannot_judge(format!("{what_it_does} Only large tables are listed."));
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
        let held = self.largest_first.iter().filter_map(|(_, id)| self.by_table.get_key_value(id));
        held.filter(|(id, (_, earlier))| !uses.iter().any(|(own, each)| own == *id && each.blocks >= earlier.blocks))
            .take(MAX_HELD)
            .map(|(_, earlier)| earlier.clone())
            .collect()
    }

    pub fn add(&mut self, line: usize, uses: &[(TableId, TableUse)]) {
        for (id, each) in uses.iter().filter(|(_, each)| each.blocks != Blocks::Nothing) {
            if self.by_table.get(id).is_none_or(|(_, earlier)| earlier.blocks < each.blocks) {
                let held = (line, TableUse { work: TableWork::None, ..each.clone() });
                if let Some((_, weaker)) = self.by_table.insert(*id, held) {
                    self.largest_first.remove(&(Reverse(weaker.bytes), *id));
                }
                self.largest_first.insert((Reverse(each.bytes), *id));
            }
        }
    }
}
