//! Makes the pages of a read fit together, although each runs the statement again.
//!
//! Without parallel workers a plan gives its rows in one order every time, and later pages run that way. The first
//! page runs as written, so its rows may lie anywhere in that order. We keep their hashes, and pass over them.

use crate::lock::lock;
use crate::rows::Cell;
use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

const MAX_READS: usize = 64;

/// With fewer rows, a column could match that of other rows by chance.
const ROWS_TO_TRUST_A_COLUMN: usize = 10;

/// The first pages of the latest reads that were cut.
#[derive(Default)]
pub struct Paging {
    first_pages: Mutex<VecDeque<(u64, FirstPage)>>,
}

/// A position counts rows in the order that the statement has without workers.
#[derive(Clone)]
pub struct FirstPage {
    /// Hashes of its rows that later pages have not come across yet, sorted.
    awaited: Vec<u64>,
    /// The positions of its other rows, rising.
    found: Vec<u64>,
    /// Every position below this one has been looked at.
    scanned: u64,
    /// Columns whose values all differ.
    keys: Vec<KeyColumn>,
}

#[derive(Clone)]
struct KeyColumn {
    index: usize,
    served: u64,
    /// Takes the column's values at the positions that the first page would have had without workers.
    seen: DefaultHasher,
}

impl Paging {
    pub fn first_page(&self, read: u64) -> Option<FirstPage> {
        lock(&self.first_pages).iter().find(|(key, _)| *key == read).map(|(_, page)| page.clone())
    }

    pub fn remember(&self, read: u64, page: FirstPage) {
        self.forget(read);
        let mut first_pages = lock(&self.first_pages);
        first_pages.push_front((read, page));
        first_pages.truncate(MAX_READS);
    }

    pub fn forget(&self, read: u64) {
        lock(&self.first_pages).retain(|(key, _)| *key != read);
    }
}

impl FirstPage {
    pub fn of(rows: &[Vec<Cell>]) -> Self {
        let mut awaited: Vec<u64> = rows.iter().map(hash).collect();
        awaited.sort();
        let mut keys = Vec::new();
        let column_count = if rows.len() < ROWS_TO_TRUST_A_COLUMN { 0 } else { rows[0].len() };
        for index in 0..column_count {
            let (mut served, mut values) = (DefaultHasher::new(), HashSet::new());
            for row in rows {
                row[index].hash(&mut served);
                values.insert(&row[index]);
            }
            if values.len() == rows.len() {
                keys.push(KeyColumn { index, served: served.finish(), seen: DefaultHasher::new() });
            }
        }
        Self { awaited, found: Vec::new(), scanned: 0, keys }
    }

    pub fn row_count(&self) -> usize {
        self.awaited.len() + self.found.len()
    }

    /// Whether no later page has been read yet.
    pub fn is_fresh(&self) -> bool {
        self.scanned == 0
    }

    /// Where to read on for this offset. None if the pages so far do not lead there.
    pub fn position_of(&self, offset: u64) -> Option<u64> {
        let mut position = offset.checked_sub(self.row_count() as u64)?;
        for &found in &self.found {
            if found <= position {
                position += 1;
            }
        }
        (position <= self.scanned).then_some(position)
    }

    /// Whether this row was on the first page. Of equal rows, only as many as it held are.
    pub fn holds(&mut self, position: u64, row: &[Cell]) -> bool {
        if position < self.scanned {
            return self.found.binary_search(&position).is_ok();
        }
        self.scanned = position + 1;
        if position < self.row_count() as u64 {
            for key in &mut self.keys {
                // A table may have lost columns since the first page.
                if let Some(cell) = row.get(key.index) {
                    cell.hash(&mut key.seen);
                }
            }
        }
        let Ok(at) = self.awaited.binary_search(&hash(row)) else { return false };
        self.awaited.remove(at);
        self.found.push(position);
        true
    }

    /// Whether its rows have turned out to be the first ones, so that offsets are positions.
    pub fn came_first(&self) -> bool {
        self.awaited.is_empty() && self.found.last().is_none_or(|&last| last < self.found.len() as u64)
    }

    /// Whether its rows came first again, but with other values in some column, as `now()` gives.
    pub fn came_first_but_changed(&self) -> bool {
        self.found.is_empty() && self.keys.iter().any(|key| key.seen.finish() == key.served)
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
