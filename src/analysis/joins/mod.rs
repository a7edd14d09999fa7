//! Finds the ways to join a set of tables, the likeliest first.
//!
//! Tables are the nodes of a graph and links are its edges. Links come from declared keys, from guesses (`guess`,
//! `natural_keys` and `same_parents`, checked by `evidence`), and from views and functions (`precedent`). `search` finds
//! the trees that connect the requested tables, `cost` ranks them, and `clause` writes them as SQL.

mod clause;
mod cost;
pub mod evidence;
mod graph;
pub mod guess;
pub mod natural_keys;
pub mod precedent;
pub mod same_parents;
mod search;

pub use clause::render;
pub use graph::JoinGraph;
pub use search::{JoinTree, SHOWN_PATHS, connect, with_declared};

use crate::catalog::joins::JoinSchema;
use std::collections::HashSet;

/// The tables to join. Throughout this module, a table is an index into `Relations::list`.
pub struct JoinRequest {
    /// A table that is listed twice appears twice in the FROM clause.
    pub tables: Vec<usize>,
    /// The tables to pass through, in this order, on the way from the first table.
    pub via: Vec<usize>,
}

/// A reference from a child table to a parent.
#[derive(Clone, Debug, Default)]
pub struct TableLink {
    pub child: usize,
    pub columns: Vec<String>,
    pub parent: usize,
    pub parent_columns: Vec<String>,
    pub nullable: bool,
    /// Each parent row has at most one child row.
    pub one_to_one: bool,
    /// Nothing keeps a child row from matching several parent rows.
    pub has_many_parents: bool,
    /// The last columns are ranges, which overlap.
    pub has_period: bool,
    pub is_unenforced: bool,
    pub guess: Option<Guess>,
    /// A view or function that makes this join.
    pub seen_in: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub struct Guess {
    pub basis: Basis,
    /// Whether the child's values fit the parent's. None if the statistics were not read, or do not tell.
    pub statistics_agree: Option<bool>,
}

/// The reason for guessing a link.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// `customer_id` names `customers`.
    Name,
    /// `author_id` is usually a user, `sku` is unique in one table only, or the name refers to this table wherever it
    /// has a declared key.
    Convention,
    /// The child's `column` holds `value` where it refers to this table.
    Polymorphic { column: String, value: String },
    /// An integer `_id` column whose name fits no table. The guess is kept only if its values span the parent's ids.
    Range,
    /// The parent's unique key is made of foreign keys, and the child refers to the same tables.
    SameParents,
    /// A view or function makes this join.
    Seen,
}

impl JoinRequest {
    fn all(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().chain(&self.via).copied()
    }

    pub fn distinct(&self) -> Vec<usize> {
        let mut tables: Vec<usize> = self.all().collect();
        tables.sort();
        tables.dedup();
        tables
    }

    /// Whether a path may include this relation. A view repeats its tables' keys and would duplicate their paths, so it
    /// is used only if it was requested.
    fn may_join(&self, schema: &JoinSchema, table: usize) -> bool {
        !"vm".contains(schema.relations.list[table].kind) || self.names(table)
    }

    fn names(&self, table: usize) -> bool {
        self.tables.contains(&table) || self.via.contains(&table)
    }
}

impl TableLink {
    /// Moves the declared keys out of `schema`. A key that is repeated on partitions becomes one link, for their parent.
    pub fn declared(schema: &mut JoinSchema) -> Vec<Self> {
        let mut links = Vec::with_capacity(schema.keys.len());
        for key in std::mem::take(&mut schema.keys) {
            let Some(child) = schema.relations.index_of(key.child) else { continue };
            let Some(parent) = schema.relations.index_of(key.parent) else { continue };
            links.push(Self {
                child,
                parent,
                one_to_one: !key.has_period && schema.tables[child].are_unique(&key.columns),
                has_many_parents: key.has_period || !schema.tables[parent].are_unique(&key.parent_columns),
                columns: key.columns,
                parent_columns: key.parent_columns,
                nullable: key.nullable,
                has_period: key.has_period,
                is_unenforced: key.is_unenforced,
                guess: None,
                seen_in: None,
            });
        }
        let mut seen = HashSet::new();
        let is_first: Vec<bool> = links
            .iter()
            .map(|link| seen.insert((link.child, link.parent, &link.columns, &link.parent_columns)))
            .collect();
        let mut is_first = is_first.into_iter();
        links.retain(|_| is_first.next() == Some(true));
        links
    }

    /// Whether the link has one column, which is a declared key or is named after its parent.
    fn is_plain_reference(&self) -> bool {
        self.columns.len() == 1 && self.guess.as_ref().is_none_or(|guess| guess.basis == Basis::Name)
    }

    fn other_end(&self, table: usize) -> usize {
        if self.child == table { self.parent } else { self.child }
    }

    /// Whether a row of `table` can have many children by this link.
    fn fans_out_from(&self, table: usize) -> bool {
        self.parent == table && !self.one_to_one
    }
}
