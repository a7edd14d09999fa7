//! The commands, and the process around them: usage, logging and signals.

pub mod call;
pub mod check;
pub mod help;
pub mod logging;
mod oneshot;
pub mod serve;
mod signals;
mod table;

pub const FAILURE: u8 = 1;
pub const BAD_USAGE: u8 = 2;

/// Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), format!("{text}\n").as_bytes());
}

pub fn bad_usage(problem: &str) -> u8 {
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("mcp-postgresql: {problem}\nSee mcp-postgresql --help.\n").as_bytes(),
    );
    BAD_USAGE
}

/// Text from the database or a client must not start a line of its own, or steer the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(
            |character| {
                if character.is_control() { character.escape_default().to_string() } else { character.to_string() }
            },
        )
        .collect()
}
