//! Works out, from a table's old and new images, which rows to delete, update and insert to get the old ones back.

use super::image::{self, Fields};
use crate::catalog::preview::WriteTable;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

/// The rows are in the reverse of the order in which they were changed, so that a unique value is free again before
/// another row takes it back.
#[derive(Debug, Default, PartialEq)]
pub struct Reversal<'a> {
    pub deletes: Vec<&'a str>,
    /// Each row as it is, and as it is to be.
    pub updates: Vec<(&'a str, &'a str)>,
    pub inserts: Vec<&'a str>,
    /// The places of the columns that `updates` have to set.
    pub updated_columns: BTreeSet<usize>,
}

/// With `only_updates`, rows whose key changed are paired in order if nothing else identifies them.
pub fn reversal<'a>(table: &WriteTable, old: &'a [String], new: &'a [String], only_updates: bool) -> Reversal<'a> {
    let key = table.key_indexes();
    let is_plain = |at: &usize| !key.contains(at) && !table.columns[*at].generated;
    let others: Vec<usize> = (0..table.columns.len()).filter(is_plain).collect();
    // For each new row, the old one that it replaced.
    let mut partners: Vec<Option<usize>> = vec![None; new.len()];
    let mut is_taken = vec![false; old.len()];
    if !key.is_empty() {
        pair_by(&key, old, new, &mut partners, &mut is_taken);
    }
    // A changed key is put back by an UPDATE, since a DELETE would set off other triggers and cascades.
    let can_set_key = key.iter().all(|&at| !table.columns[at].always_identity);
    if can_set_key && (only_updates || !others.is_empty()) {
        pair_by(&others, old, new, &mut partners, &mut is_taken);
    }
    if can_set_key && only_updates {
        pair_by(&[], old, new, &mut partners, &mut is_taken);
    }

    let mut reversal = Reversal::default();
    for (current, partner) in new.iter().zip(partners).rev() {
        let Some(wanted) = partner.map(|at| &old[at]) else {
            reversal.deletes.push(current);
            continue;
        };
        let mut columns = image::differing(current, wanted);
        columns.retain(|&at| !table.columns[at].generated);
        if !columns.is_empty() {
            reversal.updated_columns.extend(columns);
            reversal.updates.push((current, wanted));
        }
    }
    // Rows go back in the order in which they went, which is mostly the order in which they were stored.
    reversal.inserts = old.iter().zip(is_taken).filter(|(_, taken)| !taken).map(|(image, _)| image.as_str()).collect();
    reversal
}

/// Pairs the rows that are still single and agree in these columns, earlier ones first.
fn pair_by(columns: &[usize], old: &[String], new: &[String], partners: &mut [Option<usize>], is_taken: &mut [bool]) {
    if partners.iter().all(Option::is_some) || is_taken.iter().all(|taken| *taken) {
        return;
    }
    // A hash stands for the values, to spare memory. Any pairing at all ends in the same rows.
    let hasher = RandomState::new();
    let hash = |image: &str| hasher.hash_one::<Fields>(image::select(image, columns));
    let mut single: HashMap<u64, Vec<usize>> = HashMap::new();
    for at in (0..old.len()).rev().filter(|&at| !is_taken[at]) {
        single.entry(hash(&old[at])).or_default().push(at);
    }
    for (image, partner) in new.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
        *partner = single.get_mut(&hash(image)).and_then(Vec::pop);
        if let Some(at) = *partner {
            is_taken[at] = true;
        }
    }
}
