//! The parts of the `mcp-postgresql` binary. This is not a stable API: it is a library so that tests can reach it.
//!
//! Each module imports only from those listed above it.

pub mod error;

pub mod rows;

pub mod json_list;

pub mod decoding;

mod lock;

mod paths;

mod confined;

pub mod paging;

pub mod watch;

pub mod config;

pub mod state;

pub mod sql;

pub mod db;

pub mod catalog;

pub mod ddl;

pub mod compare;

pub mod secrets;

pub mod input;

pub mod audit;

pub mod analysis;

pub mod review;

pub mod journal;

pub mod write;

pub mod target;

pub mod output;

pub mod tools;

pub mod mcp;

pub mod cli;
