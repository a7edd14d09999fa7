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
        let mut links = Vec::new();
        for key in keys {
            let Some(child) = relations.index_of(key.child) else { continue };
            let Some(parent) = relations.index_of(key.parent) else { continue };
            links.push(Self {
                child,
                parent,
                one_to_one: unique_keys.are_unique(key.child, &key.columns),
                columns: key.columns,
                parent_columns: key.parent_columns,
                nullable: key.nullable,
                guessed: false,
            });
        }
        links
    }

    fn other_end(&self, table: usize) -> usize {
        if self.child == table { self.parent } else { self.child }
    }
}

/// Unique keys, sorted by table, with each table's primary key first.
pub struct UniqueKeys(Vec<UniqueKey>);

impl UniqueKeys {
    pub fn new(mut keys: Vec<UniqueKey>) -> Self {
        keys.sort_by_key(|key| (key.table, !key.primary));
        Self(keys)
    }

    fn primary(&self, table: u32) -> Option<&UniqueKey> {
        self.of(table).first().filter(|key| key.primary)
    }

    /// Whether no two rows can agree on all these columns.
    fn are_unique(&self, table: u32, columns: &[String]) -> bool {
        self.of(table).iter().any(|key| key.columns.iter().all(|column| columns.contains(column)))
    }

    fn of(&self, table: u32) -> &[UniqueKey] {
        let start = self.0.partition_point(|key| key.table < table);
        let end = self.0.partition_point(|key| key.table <= table);
        &self.0[start..end]
    }
}
