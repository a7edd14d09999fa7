//! Finds the rows that differ between two tables, and fetches little else.
//!
//! Rows fall into buckets by a hash of their key, so no collation has a say. The servers sum the rows' hashes in each
//! bucket. Buckets that differ are split while that pays, and then their rows' hashes are merged.

mod examples;
mod layout;
mod narrowing;
mod queries;
mod snapshots;
mod tally;

pub use examples::{ExampleRow, ExampleRows};
pub use layout::Layout;
pub use snapshots::Snapshots;
pub use tally::{Example, Finding, Tally};

use crate::error::Result;

pub struct RowComparison {
    pub rows: [u64; 2],
    pub tally: Tally,
    pub examples: [ExampleRows; 2],
}

pub fn run(snapshots: &mut Snapshots, layout: &Layout) -> Result<RowComparison> {
    let narrowed = narrowing::narrow(snapshots, layout)?;
    let tally = tally::count(snapshots, layout, &narrowed)?;
    let examples =
        snapshots.on_both(|transaction, side| examples::fetch(transaction, layout, side, &tally.examples_on(side)))?;
    Ok(RowComparison { rows: narrowed.rows, tally, examples })
}
