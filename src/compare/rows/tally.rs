//! Counts the differences, by merging the sides' sorted hashes of the rows in the buckets that differ.

use super::layout::Layout;
use super::narrowing::Narrowed;
use super::queries::{Buckets, Queries};
use super::snapshots::{Snapshots, number};
use crate::db::{Answers, Batch};
use crate::error::Result;
use std::collections::VecDeque;

/// Of each side.
const MOST_ROWS: u64 = 1_000_000;
const ROWS_AT_ONCE: usize = 5000;
const EXAMPLES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowHash {
    pub key: i64,
    pub row: i64,
}

#[derive(Default)]
pub struct Tally {
    pub only_in: [Finding; 2],
    pub differing: Finding,
    /// Each side's rows among which there are more differences, which were not counted.
    pub not_counted: [u64; 2],
}

#[derive(Default)]
pub struct Finding {
    pub count: u64,
    pub examples: Vec<Example>,
}

pub struct Example {
    pub rows: [Option<RowHash>; 2],
    pub count: u64,
}

/// One side's hashes, each with the number of rows that have it.
#[derive(Default)]
struct Cursor {
    fetched: VecDeque<(RowHash, u64)>,
    has_more: bool,
}

/// One key's rows that have no equal on the other side. Where the key is not enforced there may be several.
#[derive(Default)]
struct Unmatched {
    key: i64,
    counts: [u64; 2],
    rows: [Option<RowHash>; 2],
}

pub fn count(snapshots: &mut Snapshots, layout: &Layout, narrowed: &Narrowed) -> Result<Tally> {
    let mut tally = Tally::default();
    let within = tally.choose_buckets(narrowed);
    if within.numbers.is_empty() {
        return Ok(tally);
    }
    let fetch = |side| Queries { layout, side }.fetch_hashes(ROWS_AT_ONCE);
    let mut cursors = snapshots.on_both(|transaction, side| {
        let mut batch = Batch::of(Queries { layout, side }.declare_hashes(&within));
        batch.command(fetch(side));
        Cursor::read(&transaction.send(batch)?)
    })?;
    let mut unmatched = Unmatched::default();
    loop {
        for (side, cursor) in cursors.iter_mut().enumerate().filter(|(_, it)| it.has_more && it.fetched.is_empty()) {
            *cursor = snapshots.on(side, |transaction| Cursor::read(&transaction.send(Batch::of(fetch(side)))?))?;
        }
        let Some(hash) = cursors.iter().filter_map(|cursor| Some(cursor.fetched.front()?.0)).min() else { break };
        if hash.key != unmatched.key {
            tally.add(std::mem::replace(&mut unmatched, Unmatched { key: hash.key, ..Unmatched::default() }));
        }
        let [this, other] = cursors.each_mut().map(|cursor| cursor.take(hash));
        if this != other {
            let side = usize::from(other > this);
            unmatched.counts[side] += this.abs_diff(other);
            unmatched.rows[side] = Some(hash);
        }
    }
    tally.add(unmatched);
    Ok(tally)
}

impl Tally {
    /// Those whose hashes are fetched. Of the rest, one that is empty on a side is counted as it stands.
    fn choose_buckets(&mut self, narrowed: &Narrowed) -> Buckets {
        let (mut numbers, mut taken) = (Vec::new(), [0, 0]);
        for (&bucket, &rows) in &narrowed.differing {
            let only_side = [0, 1].into_iter().find(|side| rows[1 - side] == 0);
            let fits = (0..2).all(|side| taken[side] + rows[side] <= MOST_ROWS);
            match only_side {
                Some(side) if taken[side] >= ROWS_AT_ONCE as u64 => self.only_in[side].count += rows[side],
                _ if fits || numbers.is_empty() => {
                    numbers.push(bucket);
                    taken = [0, 1].map(|side| taken[side] + rows[side]);
                }
                Some(side) => self.only_in[side].count += rows[side],
                None => self.not_counted = [0, 1].map(|side| self.not_counted[side] + rows[side]),
            }
        }
        Buckets { bits: narrowed.bits, numbers }
    }

    fn add(&mut self, Unmatched { counts, rows: [this, other], .. }: Unmatched) {
        let paired = counts[0].min(counts[1]);
        self.differing.add([this, other], paired);
        self.only_in[0].add([this, None], counts[0] - paired);
        self.only_in[1].add([None, other], counts[1] - paired);
    }

    pub fn examples_on(&self, side: usize) -> Vec<RowHash> {
        self.only_in[side].examples.iter().chain(&self.differing.examples).filter_map(|it| it.rows[side]).collect()
    }
}

impl Finding {
    fn add(&mut self, rows: [Option<RowHash>; 2], count: u64) {
        self.count += count;
        if count > 0 && self.examples.len() < EXAMPLES {
            self.examples.push(Example { rows, count });
        }
    }
}

impl Cursor {
    fn read(answers: &Answers) -> Result<Self> {
        let entry = |it: &[String]| Ok((RowHash { key: number(&it[0])?, row: number(&it[1])? }, number(&it[2])?));
        let fetched: VecDeque<_> = answers.texts("key_hash").chunks_exact(3).map(entry).collect::<Result<_>>()?;
        Ok(Self { has_more: fetched.len() == ROWS_AT_ONCE, fetched })
    }

    /// How many rows have this hash, which none that is left precedes.
    fn take(&mut self, hash: RowHash) -> u64 {
        let is_next = self.fetched.front().is_some_and(|(next, _)| *next == hash);
        if is_next { self.fetched.pop_front().map_or(0, |(_, count)| count) } else { 0 }
    }
}
