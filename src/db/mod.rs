//! Connections, transactions and the ways to run a statement. The only module that imports the driver.

mod certificate;
mod connect;
mod describe;
mod errors;
mod interrupt;
mod lookup;
mod notices;
mod params;
mod password;
mod pool;
mod read;
mod session;
mod tls;
mod transaction;
mod wrapper;
mod write;

pub use connect::Facts;
pub use params::Param;
pub use pool::Pools;
pub use read::Sink;
pub use session::Session;
pub use write::Written;
