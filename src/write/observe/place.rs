//! Where a version of a row is stored, which tells it from every other.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VersionPlace {
    /// For a partitioned table, the partition.
    pub table: u32,
    block: u32,
    offset: u16,
}

impl VersionPlace {
    /// `ctid` is as in `(12,3)`.
    pub fn parse(table: &str, ctid: &str) -> Option<Self> {
        let (block, offset) = ctid.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
        Some(Self { table: table.parse().ok()?, block: block.parse().ok()?, offset: offset.parse().ok()? })
    }
}

/// SQL for an array of their ctids.
pub fn ctids(places: &[VersionPlace]) -> String {
    let mut array = String::new();
    for VersionPlace { block, offset, .. } in places {
        let _ = write!(array, "\"({block},{offset})\",");
    }
    format!("'{{{}}}'::pg_catalog.tid[]", array.trim_end_matches(','))
}
