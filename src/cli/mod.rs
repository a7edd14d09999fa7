//! The commands, and the process around them: usage, logging and signals.

pub mod call;
pub mod check;
pub mod help;
pub mod logging;
pub mod serve;
mod signals;
mod single_call;
mod table;

use std::io::Write;

pub const FAILURE: u8 = 1;
pub const BAD_USAGE: u8 = 2;

/// Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(format!("{text}\n").as_bytes());
}

pub fn bad_usage(problem: &str) -> u8 {
    let _ = std::io::stderr().write_all(format!("mcp-postgresql: {problem}\nSee mcp-postgresql --help.\n").as_bytes());
    BAD_USAGE
}

/// Escapes control characters, so that text from the database or a client cannot forge a line or steer the terminal.
fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
