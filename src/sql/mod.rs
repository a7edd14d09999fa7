//! Everything that reads or writes SQL text. Pure: it never talks to a server.
//!
//! Tokens stay inside this module. The others read a statement's `Command`, or ask one of the questions here.

pub mod command;
pub mod equalities;
mod expression;
pub mod guard;
pub mod invisible;
pub mod key_arguments;
mod keywords;
mod lexer;
mod literal;
pub mod members;
pub mod migration_tools;
pub mod named_values;
pub mod names;
pub mod normalized;
pub mod passwords;
pub mod placeholders;
pub mod plan_expression;
pub mod plpgsql;
pub mod query_texts;
pub mod record;
pub mod script;
mod shape;
pub mod spelling;
pub mod tables;
pub mod text;
mod thinning;
pub mod transfers;
pub mod usage;
