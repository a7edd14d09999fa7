//! A write's record as a result.

use super::size::{chars, shares, shrink};
use super::table::{Rest, table};
use crate::error::{Error, Kind};
use crate::rows::Rows;
use crate::sql::guard::Signal;
use crate::write::batches::Batched;
use crate::write::judge::Impact;
use crate::write::record::{
    Ending, Purpose, Record, RowCounts, StatementRecord, StoppedDryRun, TableChange, TableLock,
};
use serde_json::{Map, Value, json};

type JsonObject = Map<String, Value>;

/// What a `needs_confirmation` error needs besides its lists. The token must never be cut.
const CONFIRMATION_FRAME_CHARS: usize = 360;

/// The whole result of a dry run that was stopped, in any tool.
pub fn stopped(record: &Record, budget: usize) -> Option<Value> {
    let StoppedDryRun { how, line, review } = record.stopped.as_ref()?;
    let place = line.map(|line| format!(", at line {line}")).unwrap_or_default();
    let mut result = opening(record);
    result.insert("stopped".into(), format!("After a second{place}: it {how}. What is left was not tried.").into());
    let closing = closing(record);
    result.extend(super::review::members(review, budget.saturating_sub(chars(&result) + chars(&closing))));
    result.extend(closing);
    Some(result.into())
}

pub fn one_statement(record: &Record, budget: usize) -> Value {
    if let Some(result) = stopped(record, budget) {
        return result;
    }
    let (mut result, closing) = (opening(record), closing(record));
    let budget = budget.saturating_sub(chars(&result) + chars(&closing));
    for each in &record.statements {
        result.extend(statement(each, is_dry(record), budget));
    }
    result.extend(closing);
    result.into()
}

/// `more` begins with the table, which takes the place of the command.
pub fn imported(record: &Record, more: JsonObject, budget: usize) -> Value {
    let mut more = Value::from(more);
    shrink(&mut more, budget / 2);
    let mut result = one_statement(record, budget.saturating_sub(chars(&more)));
    if let (Value::Object(result), Value::Object(more)) = (&mut result, more) {
        result.shift_remove("command");
        for (at, (name, value)) in more.into_iter().enumerate() {
            result.shift_insert(
                if at == 0 { 1 } else { result.len() - usize::from(result.contains_key(&name)) },
                name,
                value,
            );
        }
    }
    result
}

pub fn signalled(record: &Record, signal: Signal) -> Value {
    let mut result = JsonObject::from_iter([("committed".to_owned(), (!is_dry(record)).into())]);
    match is_dry(record) {
        true => result.insert("dry_run".into(), true.into()),
        false => result.insert(if signal.terminates { "terminated" } else { "cancelled" }.into(), signal.pid.into()),
    };
    result.extend(closing(record));
    result.into()
}

pub fn in_batches(batched: &Batched, budget: usize) -> Value {
    let mut more = JsonObject::new();
    if batched.record.stopped.is_some() {
        return one_statement(&batched.record, budget);
    } else if is_dry(&batched.record) {
        more.insert(
            "note".into(),
            "Only the first batch was run, and rolled back. Sequences may have advanced.".into(),
        );
        more.insert("all_batches".into(), changes(&batched.whole));
    } else {
        more.insert("batches".into(), batched.batches.into());
    }
    if !batched.waited.is_zero() {
        more.insert("waited_for_standby_s".into(), batched.waited.as_secs().max(1).into());
    }
    if batched.earlier_rows > 0 {
        more.insert("earlier_rows".into(), batched.earlier_rows.into());
    }
    let mut result = one_statement(&batched.record, budget.saturating_sub(chars(&more)));
    result.as_object_mut().expect("a result is an object").extend(more);
    result
}

pub fn several_statements(record: &Record, budget: usize) -> Value {
    if let Some(result) = stopped(record, budget) {
        return result;
    }
    let (mut result, closing) = (opening(record), closing(record));
    let frame = chars(&result) + chars(&closing) + r#","results":[]"#.len() + record.statements.len();
    let budget = budget.saturating_sub(frame);
    let mut results: Vec<JsonObject> =
        record.statements.iter().map(|each| statement(each, is_dry(record), budget)).collect();
    let needs: Vec<usize> = results.iter().map(chars).collect();
    for (index, share) in shares(&needs, budget).into_iter().enumerate() {
        if share < needs[index] {
            results[index] = statement(&record.statements[index], is_dry(record), share);
        }
    }
    result.insert("results".into(), results.into());
    result.extend(closing);
    result.into()
}

pub fn confirmation_needed(impact: &Impact, token: &str, budget: usize) -> Error {
    let mut effects: Vec<Value> = impact.changes.iter().map(change).collect();
    for concern in &impact.concerns {
        let Some(size) = concern.size else { continue };
        let effect =
            json!({"table": concern.subject, if size.is_exact { "rows" } else { "estimated_rows" }: size.rows});
        if !effects.contains(&effect) {
            effects.push(effect);
        }
    }
    let mut lists = json!({"reasons": reasons(impact), "effects": effects});
    match &impact.no_undo {
        Some(reason) => lists["undo_unavailable"] = reason.as_str().into(),
        None => lists["undoable"] = true.into(),
    }
    shrink(&mut lists, budget.saturating_sub(CONFIRMATION_FRAME_CHARS));
    let mut error =
        Error::new(Kind::NeedsConfirmation, "Nothing was committed: this write needs the person's agreement");
    if let Value::Object(lists) = lists {
        error.fields.extend(lists);
    }
    error.with("confirm", token).hint(
        "Show the person these reasons and effects. Only if they agree, repeat the same call with confirm set to this token.",
    )
}

/// The rows that the statements before a failed one returned.
pub fn with_earlier_rows(error: Error, record: &Record, budget: usize) -> Error {
    let earlier = record.statements.iter().enumerate().filter_map(|(at, it)| Some((at, it.written.rows.as_ref()?)));
    let (earlier, mut results): (Vec<_>, Vec<Value>) = (earlier.collect(), Vec::new());
    for (index, rows) in &earlier {
        let mut result = JsonObject::from_iter([("statement_index".to_owned(), (*index).into())]);
        result.extend(table(rows, Rest::Unavailable, budget / 2 / earlier.len()));
        results.push(result.into());
    }
    if results.is_empty() { error } else { error.with("rolled_back_results", results) }
}

pub fn with_surviving_sequences(error: Error, record: &Record) -> Error {
    if record.surviving_sequences.is_empty() { error } else { error.with("not_rolled_back", sequences(record)) }
}

pub(super) fn is_dry(record: &Record) -> bool {
    matches!(record.ending, Ending::DryRun)
}

pub(super) fn opening(record: &Record) -> JsonObject {
    let mut opening = JsonObject::new();
    opening.insert("committed".into(), (!is_dry(record)).into());
    if is_dry(record) {
        opening.insert("dry_run".into(), true.into());
        opening.insert("note".into(), "Rolled back. Sequences may have advanced.".into());
    }
    if let Some(index) = record.counted_at {
        let from = if index == 0 { String::new() } else { format!(" from statement {} on", index + 1) };
        let note =
            format!("Over 100,000 rows, so they were only counted{from}. Triggers and constraints were not tried.");
        opening.insert("note".into(), note.into());
        opening.insert("counted".into(), true.into());
        opening.insert("tables".into(), changes(&record.done.changes));
    }
    opening
}

pub(super) fn closing(record: &Record) -> JsonObject {
    let mut closing = JsonObject::new();
    if record.would_ask {
        closing.insert("would_ask".into(), reasons(&record.impact));
    }
    insert_list(&mut closing, "not_rolled_back", sequences(record), false);
    insert_list(&mut closing, "uncounted", json!(record.uncounted), false);
    match &record.done.undo {
        Some(Ok(id)) => closing.insert("undo".into(), id.as_str().into()),
        Some(Err(reason)) => closing.insert("undo_unavailable".into(), reason.as_str().into()),
        None => None,
    };
    if record.undo_is_temporary {
        closing.insert("undo_note".into(), "Kept only while this process lives (PG_UNDO_DIR, PG_UNDO_KEEP)".into());
    }
    closing
}

/// One statement's members. A dry run keeps empty lists, to show that nothing would happen; a real run omits them.
fn statement(record: &StatementRecord, is_dry: bool, budget: usize) -> JsonObject {
    let StatementRecord { command, purpose, written, failed_with, own_rows, effects, before, after } = record;
    let (about_data, about_structure) = (is_dry && *purpose == Purpose::Data, is_dry && *purpose == Purpose::Structure);
    let mut result = JsonObject::new();
    result.insert("command".into(), command.as_str().into());
    if let Some(code) = failed_with {
        result.insert("failed_as_expected".into(), code.as_str().into());
        return result;
    }
    result.insert("rows_affected".into(), written.rows_affected.into());
    result.extend(own_rows.iter().flat_map(|rows| rows.named()).map(|(word, count)| (word.into(), count.into())));
    match &effects.other_tables {
        Some(others) => insert_list(&mut result, "other_tables", changes(others), about_data),
        None if *purpose == Purpose::Data => {
            drop(result.insert("other_tables".into(), "unknown: track_counts is off".into()))
        }
        None => {}
    }
    if is_dry {
        insert_list(&mut result, "locks", locks(&effects.locks), about_structure);
    }
    insert_list(&mut result, "rewritten", json!(effects.rewritten), about_structure && effects.emptied.is_empty());
    insert_list(&mut result, "emptied", json!(effects.emptied), false);
    insert_list(&mut result, "dropped", json!(effects.dropped), false);

    let mut tables: Vec<(Option<&str>, &Rows)> = Vec::new();
    for (name, rows) in [(None, &written.rows), (Some("before"), before), (Some("after"), after)] {
        tables.extend(rows.as_ref().map(|rows| (name, rows)));
    }
    let samples = tables.iter().filter(|(name, _)| name.is_some()).count();
    let budget = budget.saturating_sub(chars(&result) + samples * r#","before":"#.len());
    let needs: Vec<usize> = tables.iter().map(|(_, rows)| chars(&table(rows, Rest::Unavailable, budget))).collect();
    for ((name, rows), share) in tables.into_iter().zip(shares(&needs, budget)) {
        let mut shown = table(rows, Rest::Unavailable, share);
        let Some(name) = name else {
            result.extend(shown);
            continue;
        };
        // The `before` and `after` samples omit the types, the counts and the hint about cut rows, to stay short.
        shown.retain(|member, _| member.starts_with("columns") || member == "rows" || member == "masked");
        result.insert(name.into(), shown.into());
    }
    result
}

pub(super) fn insert_list(object: &mut JsonObject, name: &str, items: Value, even_if_empty: bool) {
    if even_if_empty || items.as_array().is_some_and(|items| !items.is_empty()) {
        object.insert(name.into(), items);
    }
}

pub(super) fn changes(changes: &[TableChange]) -> Value {
    changes.iter().map(change).collect()
}

pub(super) fn locks(locks: &[TableLock]) -> Value {
    locks.iter().map(|lock| json!({"table": lock.table, "mode": lock.mode, "blocks": lock.blocks})).collect()
}

fn change(change: &TableChange) -> Value {
    table_rows(&change.table, change.rows)
}

pub(super) fn table_rows(table: &str, rows: RowCounts) -> Value {
    let mut entry = json!({"table": table});
    for (word, count) in rows.named() {
        entry[word] = count.into();
    }
    entry
}

fn reasons(impact: &Impact) -> Value {
    impact.reasons().collect()
}

fn sequences(record: &Record) -> Value {
    record.surviving_sequences.iter().map(|it| json!({"sequence": it.name, "last_value": it.last_value})).collect()
}
