//! Connections, transactions and the ways to run a statement. The only module that imports the driver.
//!
//! Imports run one way: `run`, `transaction`, `begin`, `session`, then `link`, `pool` and `interrupt`, then `connect`,
//! and last the files that only make or read text, such as `batch`, `timeouts` and `facts`.

mod batch;
mod begin;
mod blockers;
mod connect;
mod context;
mod errors;
mod facts;
mod floats;
mod interrupt;
mod link;
mod notices;
mod onlooker;
mod pins;
mod pool;
mod replica_lag;
mod run;
mod session;
mod statement_names;
mod temp_files;
mod timeouts;
mod transaction;

pub use batch::{Answers, Batch};
pub use context::ReadContext;
pub use errors::is_own_hint;
pub use facts::ServerFacts;
pub use floats::{EXACT_FLOAT_DIGITS, with_exact_floats};
pub use notices::Notices;
pub use onlooker::Onlooker;
pub use pool::Pools;
pub use run::{
    ColumnSource, Described, GenericStatement, Param, Prepared, Read, ReadRequest, Returning, Sink, Skips, Slice,
    Touched, TouchedColumn, TouchedRelation, Written, unconfirmed_dynamic_sql,
};
pub use session::Session;
pub use timeouts::at_most;
pub use transaction::{Transaction, WriteTransaction};
