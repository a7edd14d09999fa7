//! Plants secrets, and looks for them in everything that leaves the process.

mod canaries;
mod generated;
mod statements;
mod surroundings;
