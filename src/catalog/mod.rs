//! Typed facts about the database, each from a `.sql` file beside its module. It never judges them.
//!
//! There are two models of a table. The light one, in `relations` and `structure`, takes no locks and so can cover a
//! whole database. The full one, in `description`, has the server print definitions, which locks each relation.

mod fragments;

pub mod candidates;
pub mod comparable;
pub mod counting;
pub mod description;
pub mod footprint;
pub mod health;
pub mod hypothetical;
pub mod indexing;
pub mod invalid_indexes;
pub mod inventory;
pub mod joins;
pub mod keyword_tables;
pub mod ledgers;
pub mod loading;
pub mod mentions;
pub mod objects;
pub mod partition_bounds;
pub mod positions;
pub mod preview;
pub mod readable;
pub mod relations;
pub mod review;
pub mod roles;
pub mod script;
pub mod searchable;
pub mod security;
pub mod server;
pub mod signalled;
pub mod standbys;
pub mod structure;
pub mod values;
pub mod widening;

/// An `oid[]` parameter.
pub fn oid_array(oids: &[u32]) -> String {
    format!("{{{}}}", oids.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
}
