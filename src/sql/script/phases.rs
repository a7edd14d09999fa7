//! Where a script commits: where it says so, and where it has to before it can go on.

use super::{Directive, Script, ScriptEntry};
use crate::sql::guard::Statement;
use std::collections::HashMap;
use std::ops::Range;

impl Script {
    /// As psql does, if the script has a BEGIN or a COMMIT: each block is a transaction, and so is each statement outside
    /// one. A setting has nothing to commit, and joins what follows it.
    pub(super) fn commit_each_block(&mut self, statements: &[Statement]) {
        let (mut previous, mut has_work, mut was_alone) = (None, false, false);
        for (at, (entry, statement)) in self.entries.iter_mut().zip(statements).enumerate().filter(|_| self.has_blocks)
        {
            if std::mem::replace(&mut was_alone, entry.block.is_none()) {
                entry.directives.insert(0, Directive::EndBlock(Vec::new()));
            }
            let block = *entry.block.get_or_insert(at);
            if previous.replace(block) != Some(block) && std::mem::take(&mut has_work) {
                entry.starts_phase = true;
            }
            has_work |= !was_alone || statement.command.only_sets.is_none();
        }
    }

    pub fn isolation_of(&self, phase: Range<usize>) -> Option<&'static str> {
        if self.has_blocks { self.entries[phase].iter().find_map(|entry| entry.isolation) } else { self.isolation }
    }

    pub fn count_phases(&self) -> usize {
        let follows_commit =
            |pair: &&[ScriptEntry]| pair[0].stands_alone || pair[1].stands_alone || pair[1].starts_phase;
        1 + self.entries.windows(2).filter(follows_commit).count()
    }

    /// The statements of the phase that starts at `first`.
    pub fn phase_from(&self, first: usize) -> Range<usize> {
        if self.entries[first].stands_alone {
            return first..first + 1;
        }
        let starts_another = |at: &usize| self.entries[*at].starts_phase || self.entries[*at].stands_alone;
        first..(first + 1..self.entries.len()).find(starts_another).unwrap_or(self.entries.len())
    }

    /// The statement `user` needs an enum value that its phase, which starts at `first`, has added. Returns whether
    /// a commit could be put between them.
    pub fn commit_enum_values_before(&mut self, first: usize, user: usize) -> bool {
        let adder = (first..user).rfind(|at| self.entries[*at].may_add_enum_value);
        adder.map(|adder| commit_between(&mut self.entries, adder, user)).is_some()
    }
}

/// Finds the new enum values that the text uses. Any other use shows when the server rejects it.
#[derive(Default)]
pub(super) struct NewEnumValues(HashMap<String, usize>);

impl NewEnumValues {
    pub fn add(&mut self, value: String, adder: usize) {
        self.0.insert(value, adder);
    }

    /// `strings` are the constants of the last of the entries.
    pub fn note_uses(&mut self, entries: &mut [ScriptEntry], strings: impl Iterator<Item = String>) {
        let user = entries.len() - 1;
        if entries[user].stands_alone {
            self.0.clear();
        }
        if !self.0.is_empty() && strings.into_iter().any(|text| self.0.contains_key(&text)) {
            let last_adder = self.0.drain().map(|(_, adder)| adder).max().unwrap_or_default();
            commit_between(entries, last_adder, user);
        }
    }
}

/// Commits as little as will do, but keeps the script's own BEGIN and COMMIT together if it can.
fn commit_between(entries: &mut [ScriptEntry], adder: usize, user: usize) {
    let block = entries[adder].block;
    let outside = (adder + 1..=user).find(|at| block.is_none() || entries[*at].block != block);
    entries[outside.unwrap_or(adder + 1)].starts_phase = true;
}
