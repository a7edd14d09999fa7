//! What a transaction can run: the caller's reads and writes, and our own catalog queries.

mod batch;
mod binary;
mod generic_plan;
mod kept;
mod known;
mod params;
mod prepare;
mod read;
mod renewal;
mod row;
mod touched;
mod typing;
mod wrapper;
mod write;

pub use batch::{Answers, Batch};
pub use generic_plan::GenericStatement;
pub(super) use kept::Kept;
pub(super) use known::Known;
pub use params::Param;
pub use prepare::Prepared;
pub use read::{Read, Sink, Slice};
pub use touched::{Relation, RelationColumn, Touched};
pub use write::{Returning, Written, unconfirmed_dynamic_sql};
