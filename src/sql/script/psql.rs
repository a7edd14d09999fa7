//! psql's own commands. Those that change nothing in the database are passed over.

use crate::error::{Error, Result};
use crate::rows::cut;

/// They print, or decide how psql prints. So does any that starts with `d`, which describes objects.
const HARMLESS: &str = "echo qecho warn timing pset x t a f C H T o out p print l l+ list z sf sf+ sv sv+ conninfo \
                        errverbose unset restrict unrestrict";

pub enum PsqlCommand {
    PassedOver,
    /// It stands in for a semicolon.
    Send,
    /// What follows the backslash is a COPY statement.
    CopyFromScript,
    Quit,
}

/// `command` is the rest of the line after a backslash.
pub fn read(command: &str, script: &str) -> Result<PsqlCommand> {
    let mut words = command.split_whitespace();
    let (name, first, second) = (words.next().unwrap_or_default(), words.next(), words.next());
    // Outside quotes, a backslash starts something else, and a backtick runs a program.
    let stands_alone = command.split('\'').step_by(2).all(|unquoted| !unquoted.contains(['\\', '`']));
    let is_used = |variable: &str| {
        ["", "'", "\"", "{?"].iter().any(|quote| {
            script.match_indices(&format!(":{quote}{variable}")).any(|(at, _)| !script[..at].ends_with(':'))
        })
    };
    let value = |word: Option<&str>| word.unwrap_or_default().trim_matches('\'').to_ascii_lowercase();
    let advice = match name {
        _ if !stands_alone => "Give each command a line of its own, without backticks.",
        "g" | "gx" if first.is_none() => return Ok(PsqlCommand::Send),
        "q" | "quit" => return Ok(PsqlCommand::Quit),
        "copy" if command.to_ascii_lowercase().contains("from stdin") => return Ok(PsqlCommand::CopyFromScript),
        "copy" => "Only rows that follow in the script can be loaded, with FROM stdin.",
        "set" if first == Some("AUTOCOMMIT") && !["on", "true", "1"].contains(&value(second).as_str()) => {
            "Write BEGIN and COMMIT instead."
        }
        "set" if first.is_some_and(is_used) => "Write the variable's value in its place.",
        "set" => return Ok(PsqlCommand::PassedOver),
        "encoding" if ["", "utf8", "utf-8", "unicode"].contains(&value(first).as_str()) => {
            return Ok(PsqlCommand::PassedOver);
        }
        "encoding" => "Save the script as UTF-8, and leave this out.",
        "i" | "ir" | "include" | "include_relative" => "Run each file in a call of its own.",
        "c" | "connect" => "Use the database argument.",
        _ if name.starts_with('d') || HARMLESS.split(' ').any(|it| it == name) => return Ok(PsqlCommand::PassedOver),
        _ => "Leave it out, and write any variable's value in its place.",
    };
    Err(Error::refused(format!("\\{} is a command of psql that we cannot follow. {advice}", cut(name, 30))))
}
