//! Keeps credentials out of everything that leaves the process. Each folder has one job, and imports only from those
//! before it:
//!
//! 1. `recognition`: what is secret, by its name, its value or its shape.
//! 2. `flow`: where a masked column's values go, in a read or a write.
//! 3. `exits`: where they would leave, as rows, errors, notices or statistics.

mod exits;
mod flow;
pub mod recognition;

pub use exits::failure::{Failed, mask_notices, without_secrets};
pub use exits::outlet::Outlet;
pub use exits::returned::mask_returned;
pub use exits::statistics::{Statistics, StatisticsFilter};
pub use flow::copies::{SecretCopy, code_may_copy_secret, exposures};
pub use flow::marked_relation::MarkedRelation;
pub use flow::marking::{marked, relations_with_masks};
pub use flow::mask::{Mask, MaskedSink, is_figure};
pub use flow::origin::hides;
pub use recognition::columns::{ColumnName, Sensitivity, is_masked};
pub use recognition::{MASK, holds_mask};
