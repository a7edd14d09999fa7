//! Everything that reads or writes SQL text. Pure: it never talks to a server.

pub mod command;
pub mod equalities;
pub mod expression;
pub mod guard;
pub mod invisible;
mod keywords;
pub mod lexer;
mod literal;
pub mod names;
pub mod normalized;
pub mod placeholders;
pub mod plpgsql;
pub mod record;
pub mod script;
pub mod shape;
pub mod tables;
pub mod thinning;
pub mod transfers;
pub mod usage;
