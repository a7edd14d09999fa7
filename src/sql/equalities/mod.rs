//! The columns that queries equate in ON, USING and WHERE. One under OR or NOT, or inside an expression, joins nothing.

mod text;
mod tree;

pub use text::in_text;
pub use tree::in_tree;

/// Each side is a position in the FROM clause, and what the caller found for the column.
pub type Equality<C> = [(usize, C); 2];

/// Anything that is nested more deeply is left out, to spare the stack.
const MAX_DEPTH: u32 = 100;
