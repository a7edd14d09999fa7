//! Finds the shortest ways to join a set of tables.

mod clause;
pub mod guess;
mod search;

pub use clause::render;
pub use search::{Tree, connect};

use crate::catalog::relations::Relations;
use crate::catalog::structure::{ForeignKey, UniqueKey};

/// A reference from a child table to a parent. Tables are indexes into `Relations::list`.
#[derive(Clone, Debug)]
pub struct Link {
    pub child: usize,
    pub columns: Vec<String>,
    pub parent: usize,
    pub parent_columns: Vec<String>,
    pub nullable: bool,
    /// Each parent row has at most one child row.
    pub one_to_one: bool,
    pub guessed: bool,
}

impl Link {
    pub fn declared(relations: &Relations, keys: Vec<ForeignKey>, unique_keys: &UniqueKeys) -> Vec<Self> {
        let link = |key: ForeignKey| {
            Some(Self {
                child: relations.index_of(key.child)?,
                parent: relations.index_of(key.parent)?,
                one_to_one: unique_keys.cover(key.child, &key.columns),
                columns: key.columns,
                parent_columns: key.parent_columns,
                nullable: key.nullable,
                guessed: false,
            })
        };
        keys.into_iter().filter_map(link).collect()
    }

    fn other_end(&self, table: usize) -> usize {
        if self.child == table { self.parent } else { self.child }
    }
}

/// Unique keys, sorted by table.
pub struct UniqueKeys(Vec<UniqueKey>);

impl UniqueKeys {
    pub fn new(mut keys: Vec<UniqueKey>) -> Self {
        keys.sort_by_key(|key| (key.table, !key.primary));
        Self(keys)
    }

    /// The primary key comes first.
    fn of(&self, table: u32) -> impl Iterator<Item = &UniqueKey> {
        self.0[self.0.partition_point(|key| key.table < table)..].iter().take_while(move |key| key.table == table)
    }

    /// Whether no two rows can agree on all these columns.
    fn cover(&self, table: u32, columns: &[String]) -> bool {
        self.of(table).any(|key| key.columns.iter().all(|column| columns.contains(column)))
    }
}
