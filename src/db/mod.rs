//! Connections, transactions and the ways to run a statement. The only module that imports the driver.

mod blockers;
mod connect;
mod context;
mod errors;
mod floats;
mod interrupt;
mod link;
mod notices;
mod onlooker;
mod pool;
mod run;
mod session;
mod statement_names;
mod terms;
mod transaction;

pub use connect::ServerFacts;
pub use context::ReadContext;
pub use errors::is_own_hint;
pub use floats::{EXACT_FLOAT_DIGITS, with_exact_floats};
pub use link::at_most;
pub use notices::Notices;
pub use onlooker::Onlooker;
pub use pool::Pools;
pub use run::{
    Answers, Batch, GenericStatement, Param, Prepared, Read, Relation, RelationColumn, Returning, Sink, Slice, Touched,
    Written, unconfirmed_dynamic_sql,
};
pub use session::Session;
pub use transaction::{Transaction, WriteTransaction};
