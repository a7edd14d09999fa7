//! Recognises the calls that schedule a job in pg_cron or TimescaleDB.
//!
//! Applications use these names too, as in `graphile_worker.add_job`, so the schema or the arguments must agree. A call
//! that shows neither is left to the measurement, which sees the job's table change.

use super::functions::is_listed;
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

const TIME_UNITS: &str = "s sec* m min* h hr* hour* d day* w week* mon* y year*";

/// `list` starts at the call's parenthesis. `schema` is empty if the call names none.
pub fn is_scheduled_by(schema: &str, name: &str, list: Tokens) -> bool {
    let own_arguments = match (schema, name) {
        ("cron", "schedule" | "alter_job") | ("timescaledb_experimental", "add_policies" | "alter_policies") => {
            return true;
        }
        ("" | "public" | "extensions", "add_job") => "schedule_interval",
        ("" | "public" | "extensions", "alter_job") => "schedule_interval scheduled next_start config command",
        ("", "add_policies" | "alter_policies") => "drop_after",
        _ => return false,
    };
    let arguments = expression::arguments(list);
    arguments.iter().any(|argument| is_named(argument, own_arguments))
        || arguments.get(1).copied().is_some_and(is_interval)
}

fn is_named(argument: Tokens, names: &str) -> bool {
    let Some((name, rest)) = argument.split_first() else { return false };
    is_listed(names, &name.value()) && (shape::starts_with(rest, "= >") || shape::starts_with(rest, ": ="))
}

/// `INTERVAL '1 day'`, `$1::interval` or `'1h'`.
fn is_interval(argument: Tokens) -> bool {
    match argument {
        [text] if text.kind == TokenKind::String => {
            let text = text.value().to_ascii_lowercase();
            let unit =
                text.trim_start_matches(|character: char| character.is_ascii_digit() || ". ".contains(character));
            unit.len() < text.len() && is_listed(TIME_UNITS, unit)
        }
        [keyword, text, ..] if keyword.is("interval") => text.kind == TokenKind::String,
        [.., colon, keyword] => colon.is(":") && keyword.is("interval"),
        _ => false,
    }
}
