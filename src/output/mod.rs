//! Result shapes, the size limit, and export files. It never runs SQL.

pub mod export;
pub mod plan;
pub mod size;
pub mod table;
