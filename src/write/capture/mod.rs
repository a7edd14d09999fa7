//! Runs a statement so that the rows it changes pass by, as they were and as they became. They make the undo, and a
//! dry run's samples. Where that could change what the statement does, it runs as it is.

mod cascade;
mod inline;
mod samples;
mod scan;

pub use cascade::CascadeGraph;
pub use inline::matching_rows;

use super::measure::Meter;
use super::step::SqlStep;
use super::undo::{Side, UndoDraft};
use crate::catalog::preview::{Preview, WriteTable};
use crate::db::{EXACT_FLOAT_DIGITS, Prepared, WriteTransaction, Written, with_exact_floats};
use crate::error::{Error, Result};
use crate::rows::Rows;
use crate::sql::command::{Command, Verb};
use crate::sql::guard::functions::{Class, classify};
use samples::Sampler;

/// A longer row is cut on the server, and so cannot be kept.
const MAX_ROW_CHARS: usize = 4_000_000;

pub struct Ran {
    pub written: Written,
    pub before: Option<Rows>,
    pub after: Option<Rows>,
}

/// Takes the rows' images. A table is given by its place in the preview.
struct Collector<'a> {
    /// None if this step cannot be undone.
    draft: Option<&'a mut UndoDraft>,
    sampler: Option<Sampler>,
}

pub fn run(
    transaction: &mut WriteTransaction,
    meter: &mut Meter,
    step: &SqlStep,
    prepared: &Prepared,
    preview: &Preview,
    draft: &mut UndoDraft,
    is_dry: bool,
) -> Result<Ran> {
    let obstacle = obstacle_to_undo(step, preview);
    let keeps = draft.is_alive() && obstacle.is_none();
    draft.begin_step(preview, step.command().verb == Verb::Update && !step.has_nested_changes(), obstacle);
    let samples = is_dry && can_sample(step, preview);
    let mut collector = Collector { draft: keeps.then_some(draft), sampler: samples.then(Sampler::default) };
    let needs_scan = step.has_nested_changes() || step.command().verb == Verb::Merge;
    let outcome = match () {
        () if keeps && needs_scan => scan::run(transaction, prepared, preview, &mut collector),
        () if keeps || samples => inline::run(transaction, prepared, preview, &mut collector),
        () => Ok(None),
    };
    let captured = match outcome {
        Err(error) if (keeps || samples) && !needs_scan && may_be_our_doing(&error, preview) => {
            meter.discard_step(transaction)?;
            None
        }
        outcome => outcome?,
    };
    let Some(written) = captured else {
        if let Some(draft) = collector.draft {
            draft.cannot_capture("PostgreSQL would not return its old rows");
        }
        return Ok(Ran { written: transaction.run(prepared)?, before: None, after: None });
    };
    let (before, after) = match (collector.sampler, preview.target()) {
        (Some(sampler), Some(table)) => sampler.finish(table, step.command().verb, transaction.limits().cell_chars),
        _ => (None, None),
    };
    Ok(Ran { written, before, after })
}

impl Collector<'_> {
    fn take(&mut self, table: usize, side: Side, image: &str) {
        if let Some(sampler) = self.sampler.as_mut().filter(|_| table == 0) {
            sampler.take(side, image);
        }
        let Some(draft) = &mut self.draft else { return };
        if image.len() >= MAX_ROW_CHARS {
            draft.give_up("A row is over 4 MB");
        }
        draft.keep(table, side, image);
    }

    /// The most rows worth fetching in one go.
    fn row_limit(&self) -> u64 {
        self.draft.as_ref().map_or(0, |draft| draft.row_limit() + 1).max(samples::SAMPLE_ROWS as u64)
    }
}

/// SQL for the text of the row `alias`, as PostgreSQL prints a record.
fn image_of(alias: &str, preview: &Preview) -> String {
    // Unlike `left`, this cast does not count the characters of a text that is short enough anyway.
    exactly(format!("pg_catalog.concat({alias}.*)::pg_catalog.varchar({MAX_ROW_CHARS})::pg_catalog.text"), preview)
}

/// Makes SQL that prints a value keep every digit of its floats.
fn exactly(text: String, preview: &Preview) -> String {
    if preview.setting("extra_float_digits") == EXACT_FLOAT_DIGITS { text } else { with_exact_floats(&text) }
}

/// SQL for where the row `alias` is stored, which tells it from every other row and version.
fn place_of(alias: &str) -> String {
    format!("pg_catalog.concat({alias}.tableoid, {alias}.ctid)")
}

/// SQL for the ids of our transaction and its open savepoint. It is evaluated when first needed.
const OUR_XIDS: &str = "ANY (ARRAY(SELECT transactionid FROM pg_catalog.pg_lock_status() \
    WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND transactionid IS NOT NULL AND granted))";

/// SQL that holds if it was we who replaced the old row `alias`. If another session changed it while we waited, what
/// we replaced was that session's version, and restoring this one would wipe their change out. While others hold a
/// lock on the row, as a foreign key's check does, its xmax names a list of transactions.
fn replaced_by_us(alias: &str) -> String {
    format!(
        "CASE WHEN {alias}.xmax OPERATOR(pg_catalog.=) '0' THEN false \
         WHEN {alias}.xmax OPERATOR(pg_catalog.=) {OUR_XIDS} THEN true \
         WHEN pg_catalog.int4range(1, 10000) OPERATOR(pg_catalog.@>) pg_catalog.mxid_age({alias}.xmax) THEN EXISTS (\
             SELECT FROM pg_catalog.pg_get_multixact_members({alias}.xmax) \"mcp member\"(id, strength) \
             WHERE \"mcp member\".id OPERATOR(pg_catalog.=) {OUR_XIDS} \
             AND \"mcp member\".strength OPERATOR(pg_catalog.~~) '%upd') ELSE false END"
    )
}

/// Whether evaluating a part of the statement once more could change something.
fn calls_something_with_effects(command: &Command, preview: &Preview) -> bool {
    preview.calls_volatile || command.functions.iter().any(|name| classify(name) == Some(Class::Writes))
}

/// Why this step's rows cannot be kept, should it change any.
fn obstacle_to_undo(step: &SqlStep, preview: &Preview) -> Option<String> {
    if preview.target().is_none() {
        return Some("Its rows were changed by a block, a function or DDL".to_owned());
    }
    let assigned = step.command().change.as_ref().map_or(&[][..], |change| &change.assigned);
    for table in preview.tables.iter().filter(|table| table.position.is_some() && !table.temporary) {
        let sets_identity =
            table.columns.iter().any(|column| column.always_identity && assigned.contains(&column.name));
        let obstacle = match obstacle_in(table) {
            None if table.key.is_empty() => "has no primary key",
            None if sets_identity => "has an identity column that cannot be set back",
            None => continue,
            Some(obstacle) => obstacle,
        };
        return Some(format!("{} {obstacle}", table.name));
    }
    (!preview.setting("DateStyle").starts_with("ISO")).then(|| "DateStyle was changed".to_owned())
}

/// Why a table's rows cannot be read and put back. It completes a sentence that starts with the table's name.
fn obstacle_in(table: &WriteTable) -> Option<&'static str> {
    match table.kind {
        'v' => Some("is a view"),
        'f' => Some("is a foreign table"),
        _ if !table.can_select => Some("is not readable by this role"),
        _ if table.row_security => Some("has row security"),
        _ if table.has_rules => Some("has rules"),
        _ => None,
    }
}

/// Returning rows brings the SELECT policies in, which could hide rows that the statement itself would change.
/// An INSERT fails on them instead, and is then run again without.
fn can_sample(step: &SqlStep, preview: &Preview) -> bool {
    let (verb, targets) = (step.command().verb, &step.command().targets);
    // A scan cannot tell the statement's own rows from those that its WITH changes in the same table.
    if step.has_nested_changes() && targets.iter().skip(1).any(|other| other.0.last() == targets[0].0.last()) {
        return false;
    }
    preview.target().is_some_and(|table| {
        let hides_rows = table.row_security || preview.view_hides_rows;
        let is_safe = verb == Verb::Insert || (!hides_rows && matches!(verb, Verb::Update | Verb::Delete));
        is_safe && table.can_select && !table.has_rules
    })
}

/// Whether the statement might have succeeded without our additions: they can break a SELECT policy, need a lock,
/// fill temporary files, or pass a size limit.
fn may_be_our_doing(error: &Error, preview: &Preview) -> bool {
    let has_policies = preview.view_hides_rows || preview.target().is_some_and(|table| table.row_security);
    match error.sqlstate() {
        _ if error.fields.contains_key("context") => false,
        Some("42501") => has_policies,
        Some(code) => ["53400", "54000", "42P22"].contains(&code) || error.message.contains("MultiXactId"),
        None => false,
    }
}
