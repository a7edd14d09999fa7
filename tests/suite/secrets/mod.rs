//! Plants secrets, and looks for them in everything that leaves the process.

mod canaries;
mod generated;
mod server;
mod statements;
mod surroundings;
