//! Every write is measured, judged and recorded, and can be taken back.
//!
//! `schema`, `application` and `statements` generate the input of the property tests `alone`, `neighbours` and `rule`.
//! `parity` has a generator of its own. A failure names its seed, and `WRITE_SEEDS=7..8` runs only that one. A wider
//! range makes a longer search.

mod alone;
mod application;
mod audit;
mod faults;
mod history;
mod large;
mod lasting;
mod neighbours;
mod observed;
mod parity;
mod question;
mod round_trips;
mod rule;
mod schema;
mod standby;
mod state;
mod statements;
mod stored_format;
mod trial;
mod values;
