//! Decides whether a write needs confirmation, and gets it.

mod counts;
mod forecast;
mod gate;
mod impact;
mod question;

pub(super) use counts::{add_row_concerns, add_table_sizes};
pub(super) use forecast::{Forecast, plan_is_alarming};
pub(super) use gate::{Agreement, Gate, OpenQuestions, Reply};
pub use gate::{Answer, Caller};
pub use impact::{Concern, Impact, Loss, TableSize};
pub(super) use question::question;
