//! What is secret: recognises credentials by their name, their value or their shape. It never talks to a server.

pub mod columns;
pub mod names;
pub mod rows;
pub mod shapes;
pub mod sql;
pub mod values;

/// What stands in the place of a secret.
pub const MASK: &str = "[masked]";
