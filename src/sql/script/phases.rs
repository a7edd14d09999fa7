//! Where a script has to commit before it can go on.

use super::{Script, ScriptEntry};
use std::collections::HashMap;
use std::ops::Range;

impl Script {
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
