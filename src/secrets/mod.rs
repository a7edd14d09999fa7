//! Recognises credentials, by their name or their shape, and masks them. Pure: it never talks to a server.

pub mod columns;
pub mod marked_relation;
pub mod messages;
pub mod names;
pub mod outlet;
pub mod rows;
pub mod shapes;
pub mod sql;
pub mod values;

/// What stands in the place of a secret.
pub const MASK: &str = "[masked]";
