//! Result shapes, the size limit, and export files. It never runs SQL.

pub mod difference;
mod encoding;
pub mod export;
pub mod migration;
pub mod plan;
pub mod review;
pub mod script;
pub mod size;
pub mod table;
pub mod undo;
pub mod write;
