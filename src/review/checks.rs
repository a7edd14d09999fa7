//! Keeps a table's CHECKs apart from its layout. A table can have any number of them, so a copy gets only those that
//! its trial concerns.

use super::safer::default_name;
use crate::catalog::review::{Layout, LayoutCheck};
use crate::sql::command::possible_names;
use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub struct TableChecks {
    by_name: HashMap<String, LayoutCheck>,
    names_by_column: HashMap<String, BTreeSet<String>>,
    /// For a name that the server chose, the number below which all its numbered forms are taken.
    next_numbers: HashMap<String, usize>,
}

impl TableChecks {
    /// Moves the layout's CHECKs here, in place of those that its trial began with.
    pub fn take_from(&mut self, layout: &mut Layout) {
        for name in layout.tried_checks.drain(..) {
            for column in self.by_name.remove(&name).into_iter().flat_map(|check| check.columns) {
                self.names_by_column.entry(column).or_default().remove(&name);
            }
            self.next_numbers.clear();
        }
        for mut check in layout.checks.drain(..) {
            check.name = self.free_name(&check.name);
            for column in &check.columns {
                self.names_by_column.entry(column.clone()).or_default().insert(check.name.clone());
            }
            self.by_name.insert(check.name.clone(), check);
        }
    }

    /// What a CHECK that got this name on a copy would be called among all the others.
    pub fn free_name(&mut self, name: &str) -> String {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit()).strip_suffix("_check").unwrap_or(name);
        let mut free = name.to_owned();
        if self.by_name.contains_key(name) {
            let number = self.next_numbers.entry(stem.to_owned()).or_insert(1);
            loop {
                free = default_name(stem, &[], &format!("check{number}"));
                if !self.by_name.contains_key(&free) {
                    break;
                }
                *number += 1;
            }
        }
        free
    }

    /// Those that the statements name, or whose columns they name outside parentheses. What stands in parentheses is
    /// only read, except that any CHECK may spare a new partition or primary key its scan.
    pub fn concerned_by(&self, sql: &str) -> Vec<LayoutCheck> {
        let mut names = BTreeSet::new();
        for (word, _) in possible_names(sql).into_iter().filter(|(_, depth)| *depth == 0) {
            if word == "attach" || word == "primary" {
                names.extend(self.by_name.keys());
            }
            names.extend(self.by_name.get_key_value(&word).map(|(name, _)| name));
            names.extend(self.names_by_column.get(&word).into_iter().flatten());
        }
        names.into_iter().filter_map(|name| self.by_name.get(name).cloned()).collect()
    }
}
