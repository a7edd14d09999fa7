//! Measures what a write does, whatever does it: from the transaction's locks, PostgreSQL's row counters, the command
//! tags, and the catalog before and after.

pub(super) mod account;
pub mod effects;
mod meter;

pub use meter::{Measurement, Meter, used_sequences};
