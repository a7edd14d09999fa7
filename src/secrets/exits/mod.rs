//! Where secrets would leave: results, exports, a write's rows, errors, notices and the planner's samples.

pub mod failure;
mod messages;
pub mod outlet;
pub mod returned;
pub mod statistics;
