//! Everything that reads or writes SQL text. Pure: it never talks to a server.

pub mod change;
pub mod guard;
pub mod lexer;
mod literal;
pub mod names;
pub mod placeholders;
pub mod shape;
