//! What a transaction can run: the caller's reads and writes, and our own catalog queries.

mod binary;
mod copy;
mod generic_plan;
mod lookups;
mod page;
mod params;
mod prepare;
mod read;
mod row;
mod screen;
mod stream;
mod touched;
mod typing;
mod window;
mod wrapper;
mod write;

pub use generic_plan::GenericStatement;
pub use page::Slice;
pub use params::Param;
pub use prepare::{ColumnSource, Described, Prepared};
pub use read::{Read, ReadRequest, Skips};
pub use stream::Sink;
pub use touched::{Touched, TouchedColumn, TouchedRelation};
pub use write::{Returning, Written, unconfirmed_dynamic_sql};
