//! Judgements on facts from the catalog and on plans. Pure: it never talks to a server.

pub mod diagnosis;
pub mod joins;
pub mod outline;
pub mod plan;
pub mod search;
pub mod words;
