//! What the tools have in common. Every other file or folder in `tools` is a tool.

pub mod advice;
pub mod arguments;
pub mod call;
pub mod cost_limit;
pub mod masked_description;
pub mod names;
pub mod omissions;
pub mod planning;
pub mod reading;
pub mod resources;
pub mod servers;
pub mod writing;
