//! Every write is measured, judged and recorded, and can be taken back.
//!
//! `schema` and `statements` generate the input of the two property tests, `alone` and `neighbours`. A failure names
//! its seed, and `WRITE_SEEDS=7..8` runs only that one. A wider range makes a longer search.

mod alone;
mod audit;
mod faults;
mod history;
mod neighbours;
mod round_trips;
mod schema;
mod state;
mod statements;
mod trial;
mod values;
