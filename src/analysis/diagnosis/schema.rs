//! Tables with their indexes and partitions, as the findings about indexes and foreign keys look them up.

use crate::catalog::health::TableStatistics;
use crate::catalog::structure::Index;
use std::collections::HashMap;

pub struct IndexedTables<'a> {
    tables: HashMap<u32, &'a TableStatistics>,
    partitions: HashMap<u32, Vec<&'a TableStatistics>>,
    indexes: HashMap<u32, Vec<&'a Index>>,
    index_parts: HashMap<u32, Vec<&'a Index>>,
}

/// The use of an index, summed over its parts on partitions.
pub(super) struct IndexUsage {
    pub scans: i64,
    pub bytes: i64,
    pub required: bool,
}

impl<'a> IndexedTables<'a> {
    pub fn new(tables: &'a [TableStatistics], indexes: &'a [Index]) -> Self {
        let mut schema = Self {
            tables: tables.iter().map(|table| (table.oid, table)).collect(),
            partitions: HashMap::new(),
            indexes: HashMap::new(),
            index_parts: HashMap::new(),
        };
        for table in tables {
            if let Some(parent) = table.parent {
                schema.partitions.entry(parent).or_default().push(table);
            }
        }
        for index in indexes {
            schema.indexes.entry(index.table).or_default().push(index);
            if let Some(parent) = index.parent {
                schema.index_parts.entry(parent).or_default().push(index);
            }
        }
        schema
    }

    pub(super) fn table(&self, oid: u32) -> Option<&'a TableStatistics> {
        self.tables.get(&oid).copied()
    }

    /// The table's indexes, the oldest first.
    pub(super) fn indexes_of(&self, table: &TableStatistics) -> &[&'a Index] {
        self.indexes.get(&table.oid).map_or(&[], Vec::as_slice)
    }

    /// The tables that hold its rows: itself, or its partitions.
    pub(super) fn leaves(&self, table: &'a TableStatistics) -> Vec<&'a TableStatistics> {
        match self.partitions.get(&table.oid) {
            Some(partitions) => partitions.iter().flat_map(|partition| self.leaves(partition)).collect(),
            None => vec![table],
        }
    }

    /// The table, and each that it is a partition of.
    pub(super) fn lineage(&self, table: &'a TableStatistics) -> impl Iterator<Item = &'a TableStatistics> {
        std::iter::successors(Some(table), |table| self.table(table.parent?))
    }

    /// Estimates the rows of the table and its partitions.
    pub(super) fn rows(&self, table: &'a TableStatistics) -> i64 {
        let counted = |leaf: &TableStatistics| if leaf.unchanged_since_analysis { 0 } else { leaf.live_rows };
        self.leaves(table).iter().map(|leaf| counted(leaf).max(leaf.analysed_rows)).sum()
    }

    pub(super) fn usage(&self, index: &Index) -> IndexUsage {
        let mut usage = IndexUsage { scans: index.scans, bytes: index.bytes, required: index.required };
        for part in self.index_parts.get(&index.oid).into_iter().flatten() {
            let of_part = self.usage(part);
            usage.scans += of_part.scans;
            usage.bytes += of_part.bytes;
            usage.required |= of_part.required;
        }
        usage
    }
}
