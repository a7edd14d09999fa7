//! Typed facts about the database, each from a `.sql` file beside its module. It never judges them.
//!
//! There are two models of a table. The light one, in `relations` and `structure`, takes no locks and so can cover a
//! whole database. The full one, in `description`, has the server print definitions, which locks each relation.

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
pub mod mentions;
pub mod objects;
pub mod preview;
pub mod readable;
pub mod relations;
pub mod review;
pub mod script;
pub mod security;
pub mod server;
pub mod standbys;
pub mod structure;
pub mod values;

/// Fills in `{may_be_null}`, so that both models decide it by one rule.
fn with_may_be_null(sql: &str) -> String {
    sql.replace("{may_be_null}", concat!("\n", include_str!("may_be_null.sql")))
}

/// An `oid[]` parameter.
pub fn oid_array(oids: &[u32]) -> String {
    format!("{{{}}}", oids.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
}
