//! Decides whether a write needs confirmation, and gets it.

mod counts;
mod forecast;
mod gate;
mod impact;
mod question;
mod rows_ahead;

pub(super) use counts::{FEW_ROWS, add_row_concerns, add_table_sizes};
pub(super) use forecast::{ANY_SEQUENCE, Forecast, SHORT_CALL, TOO_OLD_FOR_UNDO, forecast, policy_concern};
pub(super) use gate::{Agreement, Gate, GateReply, Verdict};
pub use gate::{Answer, Caller};
pub use impact::{Concern, Impact, Loss, TableSize};
pub(super) use question::question;
pub(super) use rows_ahead::{matching_rows, may_change_more_than, planned_rows};
