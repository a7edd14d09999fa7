//! Finds the buckets whose rows differ, by their counts and sums.

use super::layout::Layout;
use super::queries::{Buckets, Queries};
use super::snapshots::{Snapshots, number};
use crate::db::Batch;
use crate::error::Result;
use std::collections::{BTreeMap, BTreeSet};

const FIRST_BITS: u32 = 10;
const MOST_BUCKETS: usize = 1 << 15;
/// Fetching the hashes of so few rows costs less than another scan.
const FEW_ROWS: u64 = 5000;

pub struct Narrowed {
    /// Of the whole tables.
    pub rows: [u64; 2],
    pub bits: u32,
    /// Each bucket that differs, with its rows on each side.
    pub differing: BTreeMap<i64, [u64; 2]>,
}

pub fn narrow(snapshots: &mut Snapshots, layout: &Layout) -> Result<Narrowed> {
    let mut narrowed = scan(snapshots, layout, FIRST_BITS, None)?;
    let mut suspects_before = u64::MAX;
    loop {
        let suspects: u64 = narrowed.differing.values().map(|[this, other]| this.max(other)).sum();
        let parts = MOST_BUCKETS / narrowed.differing.len().max(1);
        if suspects <= FEW_ROWS || suspects > suspects_before / 2 || parts < 2 || narrowed.bits == i64::BITS {
            return Ok(narrowed);
        }
        let bits = (narrowed.bits + parts.ilog2().min(FIRST_BITS)).min(i64::BITS);
        let within = Buckets { bits: narrowed.bits, numbers: narrowed.differing.into_keys().collect() };
        narrowed = Narrowed { rows: narrowed.rows, ..scan(snapshots, layout, bits, Some(&within))? };
        suspects_before = suspects;
    }
}

fn scan(snapshots: &mut Snapshots, layout: &Layout, bits: u32, within: Option<&Buckets>) -> Result<Narrowed> {
    let sums = snapshots.on_both(|transaction, side| {
        let queries = Queries { layout, side };
        let mut batch = Batch::of(queries.settings());
        batch.command(queries.sums(bits, within));
        let texts = transaction.send(batch)?.texts("bucket");
        let sums = texts.chunks_exact(3).map(|it| Ok((number(&it[0])?, (number(&it[1])?, number(&it[2])?))));
        sums.collect::<Result<BTreeMap<i64, (u64, i128)>>>()
    })?;
    let buckets: BTreeSet<i64> = sums.iter().flat_map(BTreeMap::keys).copied().collect();
    let differing = buckets
        .into_iter()
        .filter(|bucket| sums[0].get(bucket) != sums[1].get(bucket))
        .map(|bucket| (bucket, sums.each_ref().map(|side| side.get(&bucket).map_or(0, |(rows, _)| *rows))))
        .collect();
    Ok(Narrowed { rows: sums.each_ref().map(|side| side.values().map(|(rows, _)| rows).sum()), bits, differing })
}
