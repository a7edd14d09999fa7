//! A script's record as a short summary, and its failures by line.

use super::size::{chars, largest_fitting};
use super::write;
use crate::error::{Error, Kind};
use crate::journal::PARTLY_DONE;
use crate::review::Review;
use crate::sql::command::{Form, Verb};
use crate::sql::script::{RefusedLine, ScriptEntry};
use crate::write::WriteRequest;
use crate::write::record::Record;
use serde_json::{Map, Value, json};

const LISTED_TABLES: usize = 30;
const REFUSAL_FRAME_CHARS: usize = 300;

pub fn summary(record: &Record, request: &WriteRequest, notes: Map<String, Value>) -> Value {
    let (done, entries, mut result) = (&record.done, &request.script.entries, write::opening(record));
    result.insert("statements".into(), request.steps.len().into());
    let mut commands = Map::new();
    for command in request.commands() {
        let count = commands.entry(&command.tag).or_insert(0.into());
        *count = (count.as_u64().unwrap_or_default() + 1).into();
    }
    if !commands.is_empty() {
        result.insert("commands".into(), commands.into());
    }
    if done.phases > 1 {
        result.insert("phases".into(), done.phases.into());
    }
    let effects = &done.effects;
    let locks = if write::is_dry(record) { &effects.locks[..] } else { &[] };
    let lists = [
        ("tables", write::changes(&done.changes)),
        ("locks", write::locks(locks)),
        ("rewritten", json!(effects.rewritten)),
        ("emptied", json!(effects.emptied)),
        ("dropped", json!(effects.dropped)),
    ];
    lists.into_iter().for_each(|(name, items)| insert_first(&mut result, name, items));
    let runs = done.not_tried.chunk_by(|earlier, later| earlier + 1 == *later);
    let not_tried = runs.map(|run| lines(&entries[run[0]..=run[run.len() - 1]]));
    insert_first(&mut result, "lines_not_tried", not_tried.collect());
    // A bare call of a function is there for what it does.
    let reads = request.commands().zip(entries).filter(|(command, _)| {
        let is_read =
            command.verb == Verb::Select && command.has_from && command.creates.is_empty() && !command.sets_sequence;
        is_read || command.form == Form::Report || command.change.as_ref().is_some_and(|change| change.has_returning)
    });
    insert_first(&mut result, "rows_not_shown_at_lines", reads.map(|(_, entry)| entry.line).collect());
    result.extend(notes);
    result.extend(write::closing(record));
    result.into()
}

pub fn review(review: &Review, notes: Map<String, Value>, budget: usize) -> Value {
    let mut result = super::review::members(review, budget.saturating_sub(chars(&notes)));
    result.extend(notes);
    result.into()
}

/// The members that tell of a migration tool's Down sections and ledger.
pub fn migration_notes(down_lines: &[(usize, usize)], ledger: Option<String>) -> Map<String, Value> {
    let mut notes = Map::new();
    let ranges = down_lines.iter().map(|(first, last)| line_range(*first, *last));
    insert_first(&mut notes, "down_lines_not_run", ranges.collect());
    notes.extend(ledger.map(|ledger| ("ledger".to_owned(), ledger.into())));
    notes
}

pub fn refused(refusals: &[RefusedLine], budget: usize) -> Error {
    let entries: Vec<Value> =
        refusals.iter().map(|refusal| json!({"line": refusal.line, "error": refusal.error.to_string()})).collect();
    let fits = |count: usize| chars(&&entries[..count]) + REFUSAL_FRAME_CHARS <= budget;
    let shown = largest_fitting(entries.len(), fits).unwrap_or_default().max(1);
    let mut error = Error::refused("Nothing was run. Change or leave out the lines in refusals")
        .with("refusals", entries[..shown].to_vec());
    if shown < entries.len() {
        error = error.with("more_refusals", entries.len() - shown);
    }
    error
}

/// Adds to an error the line at which the script stopped, and which part of it was committed.
pub fn with_lines(mut error: Error, record: &Record, request: &WriteRequest) -> Error {
    let entries = &request.script.entries;
    let position = error.fields.shift_remove("position").and_then(|position| position.as_u64());
    if let Some(index) = record.failed_at {
        let sql = &request.steps[index].sql;
        error = error.with("line", entries[index].line_of(sql, position.unwrap_or_default() as usize));
        if entries[index].copy_data.is_some() && error.sqlstate() == Some("22021") {
            error = error.hint("The COPY data is not UTF-8. Save the file as UTF-8, or dump with pg_dump -E UTF8.");
        }
    }
    let (committed, rest) = entries.split_at(record.done.next);
    if committed.is_empty() {
        return if error.kind == Kind::OutcomeUnknown || error.fields.contains_key(PARTLY_DONE) {
            error
        } else {
            error.with("committed", false)
        };
    }
    error.message =
        error.message.replace("nothing was committed", "no more was committed").replace("Nothing was", "No more was");
    error = error.with("committed_lines", lines(committed));
    if error.kind == Kind::NeedsConfirmation {
        return error.with("not_committed_lines", lines(rest)).with("note", "With confirm, it goes on from there.");
    }
    let name = if error.kind == Kind::OutcomeUnknown { "uncertain_lines" } else { "not_committed_lines" };
    error.with(name, lines(rest)).with("note", "Send only the lines that are not committed, with the SETs they need.")
}

fn lines(entries: &[ScriptEntry]) -> String {
    entries.first().zip(entries.last()).map(|(first, last)| line_range(first.line, last.last_line)).unwrap_or_default()
}

fn line_range(first: usize, last: usize) -> String {
    if first < last { format!("{first}-{last}") } else { first.to_string() }
}

fn insert_first(result: &mut Map<String, Value>, name: &str, items: Value) {
    let Value::Array(mut items) = items else { return };
    let left_out = items.split_off(items.len().min(LISTED_TABLES)).len();
    write::insert_list(result, name, items.into(), false);
    if left_out > 0 {
        result.insert(format!("more_{name}"), left_out.into());
    }
}
