//! Reverses one statement of a kept write, with one statement of our own.
//!
//! Foreign keys are checked, and cascade, only when a statement ends. By then every table is as it was, so the order
//! of parents and children does not matter. Each row is changed only if it is still exactly as the write left it.

use super::draft::UndoDraft;
use super::history::{KeptStep, KeptWrite};
use super::image;
use super::pairing::{Reversal, reversal};
use super::store::{self, Side};
use crate::catalog::preview::{ANY_COLUMN, Preview, PreviewRequest, WriteTable, cascade_child};
use crate::db::{Batch, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::sql::names::{quote_list, quote_name, quote_text, text_array};
use crate::write::record::{Difference, RowCounts, TableChange, add_change, rows_of};
use crate::write::step::Step;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// They make the planner take the rows in our order, and find each through its key.
const PLANNER_SETTINGS: &str =
    "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off";

pub struct RestoreStep {
    kept: Arc<KeptWrite>,
    index: usize,
}

/// What the steps of one undo pass on to each other.
#[derive(Default)]
pub struct RestoreState {
    /// Where a trigger changed a row on its way back: what the next step will find in place of what it expects.
    substitutes: HashMap<String, String>,
    pub left_different: Vec<Difference>,
}

/// One table's part in the statement.
struct Part<'a> {
    table: &'a WriteTable,
    /// Its place in the present preview.
    place: usize,
    reversal: Reversal<'a>,
    done: RowCounts,
    /// The rows that were put back, as the server has them now.
    restored: Vec<String>,
}

impl RestoreStep {
    /// The last statement is reversed first.
    pub fn all(kept: &Arc<KeptWrite>) -> Vec<Step> {
        (0..kept.steps.len()).rev().map(|index| Step::Restore(Self { kept: kept.clone(), index })).collect()
    }

    pub(in crate::write) fn ask_preview(&self, batch: &mut Batch, version: u32) {
        for [name, value] in &self.step().settings {
            let (name, value) = (quote_text(name), quote_text(value));
            batch.command(format!(
                "SELECT pg_catalog.set_config({name}, {value}, true) \
                 WHERE pg_catalog.current_setting({name}) OPERATOR(pg_catalog.<>) {value}"
            ));
        }
        batch.command(format!("SET LOCAL extra_float_digits = {}", crate::db::EXACT_FLOAT_DIGITS));
        batch.command(PLANNER_SETTINGS);
        let targets =
            self.step().tables.iter().filter(|table| table.can_select).map(|table| table.name.clone()).collect();
        let assigned = vec![ANY_COLUMN.to_owned()];
        PreviewRequest { targets, deletes: true, assigned, ..PreviewRequest::default() }.ask(batch, version);
    }

    /// Returns the rows that it changed itself.
    pub(in crate::write) fn run(
        &self,
        transaction: &mut WriteTransaction,
        preview: &Preview,
        draft: &mut UndoDraft,
        state: &mut RestoreState,
    ) -> Result<Vec<TableChange>> {
        let step = self.step();
        let mut images = store::read(&self.kept.file, &step.range, step.tables.len())
            .map_err(|error| Error::new(Kind::NotFound, format!("The kept rows cannot be read: {error}")))?;
        for image in images.iter_mut().flat_map(|images| &mut images.new) {
            if let Some(actual) = state.substitutes.remove(image) {
                *image = actual;
            }
        }
        let mut parts = Vec::new();
        for (table, images) in step.tables.iter().zip(&images).filter(|(_, it)| it.old.len() + it.new.len() > 0) {
            let is_unchanged =
                |now: &WriteTable| now.oid == table.oid && now.columns == table.columns && !now.has_rules;
            let Some(place) = preview.tables.iter().position(is_unchanged) else {
                return Err(conflict(&format!("{} was altered or dropped", table.name)));
            };
            let reversal = reversal(table, &images.old, &images.new, step.only_updates);
            parts.push(Part { table, place, reversal, done: RowCounts::default(), restored: Vec::new() });
        }
        draft.begin_step(preview, step.only_updates, None);
        send(transaction, &mut parts)?;
        let mut changes = Vec::new();
        for part in &parts {
            part.check_complete()?;
            part.keep_for_redo(draft);
            part.note_differences(state);
            let (oid, table) = (part.table.root, part.table.root_name.clone());
            add_change(&mut changes, TableChange { oid, table, rows: part.done, is_expendable: false });
        }
        Ok(changes)
    }

    /// A foreign key finds something to do only if someone has made rows depend on ours since.
    pub(in crate::write) fn check_no_cascade(
        transaction: &mut WriteTransaction,
        own: &[TableChange],
        measured: &[TableChange],
    ) -> Result<()> {
        let lost_more = |change: &&TableChange| change.rows.lost() > rows_of(own, change.oid).lost();
        let suspects: Vec<u32> = measured.iter().filter(lost_more).map(|change| change.oid).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        // A trigger may have done it, which is no conflict.
        let parents: Vec<u32> = own.iter().filter(|change| change.rows.lost() > 0).map(|change| change.oid).collect();
        let child = cascade_child(transaction, &suspects, &parents)?;
        match measured.iter().find(|change| Some(change.oid) == child) {
            Some(change) => Err(conflict(&format!("rows of {} have come to depend on its rows", change.table))),
            None => Ok(()),
        }
    }

    fn step(&self) -> &KeptStep {
        &self.kept.steps[self.index]
    }
}

pub fn conflict(what_happened: &str) -> Error {
    Error::new(Kind::Conflict, format!("Since that write, {what_happened}. Nothing was undone"))
        .hint("If a later write of yours did that, undo it first. Otherwise read the rows, and repair them by hand.")
}

/// Deletes run first and inserts last, so that unique values are free when they are needed.
fn send(transaction: &mut WriteTransaction, parts: &mut [Part]) -> Result<()> {
    let (mut members, mut selects, mut params) = (Vec::new(), Vec::new(), Vec::new());
    let count = parts.len();
    for kind in 0..3 {
        // A trigger that runs before a row is deleted or inserted may look for its parent.
        for index in (0..count).map(|at| if kind == 0 { count - 1 - at } else { at }) {
            let sql = match kind {
                0 => parts[index].delete_sql(&mut params),
                1 => parts[index].update_sql(&mut params),
                _ => parts[index].insert_sql(&mut params),
            };
            let Some(sql) = sql else { continue };
            let tag = index * 3 + kind;
            members.push(format!("m{tag}(image) AS ({sql})"));
            selects.push(format!("SELECT {tag}, NULL::pg_catalog.text, image FROM m{tag}"));
        }
    }
    if members.is_empty() {
        return Ok(());
    }
    transaction.run_own(&format!("WITH {} {}", members.join(", "), selects.join(" UNION ALL ")), params, &mut |row| {
        let Part { done, restored, .. } = &mut parts[row.tag as usize / 3];
        *[&mut done.deleted, &mut done.updated, &mut done.inserted][row.tag as usize % 3] += 1;
        restored.extend(row.image.map(str::to_owned));
    })
}

impl Part<'_> {
    fn delete_sql(&self, params: &mut Vec<String>) -> Option<String> {
        let current = parameter(self.reversal.deletes.iter().copied(), params)?;
        let (name, rows) = (&self.table.name, self.table.own_rows());
        Some(format!(
            "DELETE FROM {rows} t USING (SELECT image, image::{name} AS present FROM {current} image OFFSET 0) s \
             WHERE {} RETURNING NULL::pg_catalog.text",
            self.is_as_left()
        ))
    }

    fn update_sql(&self, params: &mut Vec<String>) -> Option<String> {
        let current = parameter(self.reversal.updates.iter().map(|(current, _)| *current), params)?;
        let wanted = parameter(self.reversal.updates.iter().map(|(_, wanted)| *wanted), params)?;
        let mut assignments = Vec::new();
        for &at in &self.reversal.updated_columns {
            let column = quote_name(&self.table.columns[at].name);
            assignments.push(format!("{column} = (s.wanted).{column}"));
        }
        let (name, rows) = (&self.table.name, self.table.own_rows());
        Some(format!(
            "UPDATE {rows} t SET {} FROM (SELECT image, image::{name} AS present, wanted::{name} \
                 FROM ROWS FROM ({current}, {wanted}) pair(image, wanted) OFFSET 0) s(image, present, wanted) \
             WHERE {} RETURNING pg_catalog.concat(t.*)",
            assignments.join(", "),
            self.is_as_left()
        ))
    }

    fn insert_sql(&self, params: &mut Vec<String>) -> Option<String> {
        let wanted = parameter(self.reversal.inserts.iter().copied(), params)?;
        let stored: Vec<_> = self.table.columns.iter().filter(|column| !column.generated).collect();
        let names: Vec<&str> = stored.iter().map(|column| column.name.as_str()).collect();
        let values: Vec<String> = names.iter().map(|name| format!("(s.wanted).{}", quote_name(name))).collect();
        let overriding =
            if stored.iter().any(|column| column.always_identity) { "OVERRIDING SYSTEM VALUE" } else { "" };
        let name = &self.table.name;
        Some(format!(
            "INSERT INTO {name} AS t ({}) {overriding} SELECT {} \
             FROM (SELECT image::{name} AS wanted FROM {wanted} image OFFSET 0) s RETURNING pg_catalog.concat(t.*)",
            quote_list(&names),
            values.join(", "),
        ))
    }

    /// If another session holds the row, PostgreSQL waits, and then tests this on the row as they left it.
    fn is_as_left(&self) -> String {
        let mut conditions = Vec::new();
        for column in &self.table.key {
            conditions.push(column.equals("t", &format!("(s.present).{}", quote_name(&column.name))));
        }
        conditions.push("pg_catalog.concat(t.*) COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.=) s.image".to_owned());
        conditions.join(" AND ")
    }

    fn check_complete(&self) -> Result<()> {
        let Reversal { deletes, updates, inserts, .. } = &self.reversal;
        match (deletes.len() + updates.len() + inserts.len()) as u64 - self.done.total() {
            0 => Ok(()),
            missed => Err(conflict(&format!("{missed} of its rows in {} changed or went", self.table.name))),
        }
    }

    /// An undo is a write like any other, so it can be undone in turn.
    fn keep_for_redo(&self, draft: &mut UndoDraft) {
        let updated = self.reversal.updates.iter().map(|(current, _)| current);
        for image in updated.chain(&self.reversal.deletes) {
            draft.keep(self.place, Side::Old, image);
        }
        for image in &self.restored {
            draft.keep(self.place, Side::New, image);
        }
    }

    fn note_differences(&self, state: &mut RestoreState) {
        let updated = self.reversal.updates.iter().map(|(_, wanted)| *wanted);
        let wanted: Vec<&str> = updated.chain(self.reversal.inserts.iter().copied()).collect();
        if wanted == self.restored {
            return;
        }
        let (exact, key): (HashSet<&str>, _) = (wanted.iter().copied().collect(), self.table.key_indexes());
        let by_key: HashMap<_, _> = wanted.iter().map(|image| (image::select(image, &key), *image)).collect();
        let (mut rows, mut columns) = (0, BTreeSet::new());
        for (at, actual) in self.restored.iter().enumerate().filter(|(_, actual)| !exact.contains(actual.as_str())) {
            let meant = by_key.get(&image::select(actual, &key)).filter(|_| !key.is_empty()).unwrap_or(&wanted[at]);
            columns.extend(image::differing(actual, meant));
            state.substitutes.insert((*meant).to_owned(), actual.clone());
            rows += 1;
        }
        if rows > 0 {
            let columns = columns.into_iter().map(|at| self.table.columns[at].name.clone()).collect();
            state.left_different.push(Difference { table: self.table.name.clone(), rows, columns });
        }
    }
}

/// Adds the images as one more parameter, and returns SQL that lists them. None if there are none.
fn parameter<'a>(images: impl ExactSizeIterator<Item = &'a str>, params: &mut Vec<String>) -> Option<String> {
    if images.len() == 0 {
        return None;
    }
    params.push(text_array(images));
    Some(format!("pg_catalog.unnest(${}::pg_catalog.text[])", params.len()))
}
