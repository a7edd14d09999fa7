//! Runs and measures one step.

use super::Attempt;
use crate::catalog::preview::Preview;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::masking;
use crate::sql::command::{Command, Verb};
use crate::write::measure::effects::{self, OwnRows};
use crate::write::record::{StatementRecord, TableChange, add_change, rows_of};
use crate::write::step::{SqlStep, Step};
use crate::write::undo::RestoreStep;
use crate::write::{builds, capture, check, expectation, secrecy};

impl Attempt<'_> {
    /// Returns the next step's preview, or None if it stopped before running.
    pub(super) fn run_sql(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        step: &SqlStep,
        preview: &Preview,
    ) -> Result<Option<Preview>> {
        let (command, is_dry) = (step.command(), self.request.is_dry);
        if is_dry {
            check::check_dry_run_on(command, transaction.facts().version)?;
        }
        let follows_exposure = self.record.exposes_secret;
        let exposures = secrecy::exposures(transaction, self.masks, step, preview)?;
        for exposure in &exposures {
            self.foreseen.add_concern(exposure.concern());
            self.record.exposes_secret = true;
        }
        let mut secrets = Vec::new();
        if let Some(table) = preview.target().filter(|_| is_dry) {
            secrets = secrecy::masked_columns(transaction, self.masks, table)?;
        }
        let prepared = transaction.prepare(&step.statement, &step.params)?;
        if self.gate.applies() && self.sees_danger_ahead(transaction, index, step, &prepared, preview)? {
            return Ok(None);
        }
        if is_dry && command.builds_index {
            self.meter.shield_statistics(transaction)?;
        }
        self.may_have_set_sequence |= self.request.steps[index].may_set_sequence(preview);
        let mut ran = capture::run(transaction, &mut self.meter, step, &prepared, preview, &mut self.draft, is_dry)?;
        builds::check_skipped_builds(transaction, command)?;
        if let Some(rows) = &mut ran.written.rows {
            masking::mask_returned(transaction, &prepared, preview.target(), rows)?;
        }
        let count = ran.written.rows_affected;
        let own = preview.target().filter(|_| command.change.is_some()).map(|table| OwnRows {
            root: table.root,
            verb: command.verb,
            count,
        });
        let next_preview = self.measure(transaction, index, preview, own.into_iter().collect())?;
        self.add_uncounted_rows(command, preview, count);
        let measured = self.meter.measurements.last().expect("the step was just measured");
        expectation::check(step, count, measured, preview)?;
        self.rows_were_expected &= expectation::announces_every_loss(step, measured, preview, count);
        let (mut written, mut before, mut after) = (ran.written, ran.before, ran.after);
        // A dry run asks nobody, so it must not show a secret in the place that it was copied to.
        let is_copy = |name: &str| exposures.iter().any(|it| it.column.as_deref().is_none_or(|column| column == name));
        let is_secret = |name: &str| follows_exposure || secrets.iter().any(|secret| secret == name);
        if let Some(rows) = &mut before {
            secrecy::mask_columns(rows, is_secret);
        }
        if let Some(rows) = &mut after {
            secrecy::mask_columns(rows, |name| is_secret(name) || is_copy(name));
        }
        if let Some(rows) = written.rows.as_mut().filter(|_| is_dry && self.record.exposes_secret) {
            secrecy::mask_columns(rows, |_| true);
        }
        // Nobody sees what the code of an earlier step of a dry run has stored, except in these samples.
        let first = if is_dry && self.ran_code { 0 } else { index };
        if first < index || preview.tables.iter().any(|table| table.triggers_set_sequence.is_some()) {
            let steps: Vec<&SqlStep> = self.request.steps[first..=index].iter().filter_map(Step::as_sql).collect();
            let mut shown: Vec<_> = after.iter_mut().chain(&mut written.rows).collect();
            let known = if first < index {
                shown.extend(&mut before);
                None
            } else {
                before.as_ref()
            };
            secrecy::mask_copies_by_code(transaction, &steps, known, shown)?;
        }
        self.record.statements.push(StatementRecord {
            written,
            before,
            after,
            ..StatementRecord::of_unmeasured(command)
        });
        Ok(Some(next_preview))
    }

    pub(super) fn run_restore(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        step: &RestoreStep,
        preview: &Preview,
    ) -> Result<Preview> {
        let own = step.run(transaction, preview, &mut self.draft, &mut self.restore_state)?;
        let mut own_rows = Vec::new();
        for TableChange { oid, rows, .. } in &own {
            for (verb, count) in
                [(Verb::Update, rows.updated), (Verb::Delete, rows.deleted), (Verb::Insert, rows.inserted)]
            {
                own_rows.push(OwnRows { root: *oid, verb, count });
            }
        }
        let next_preview = self.measure(transaction, index, preview, own_rows)?;
        let measured = self.meter.measurements.last().expect("the step was just measured");
        RestoreStep::check_no_cascade(transaction, &own, &measured.changes)?;
        for change in own {
            add_change(&mut self.record.restored, change);
        }
        self.rows_were_expected = false;
        self.record.left_different.append(&mut self.restore_state.left_different);
        self.record.statements.push(StatementRecord::default());
        Ok(next_preview)
    }

    fn measure(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        preview: &Preview,
        own: Vec<OwnRows>,
    ) -> Result<Preview> {
        let steps = &self.request.steps;
        // A failure must leave the transaction able to say which sequences it has set.
        let next_preview = self.meter.measure(transaction, steps.get(index + 1), self.may_have_set_sequence)?;
        let measured = self.meter.measurements.last_mut().expect("the step was just measured");
        self.draft.end_step(measured, steps[index].runs_code(preview));
        for own in &own {
            effects::count_moves_as_updates(&mut measured.changes, *own);
        }
        self.own_rows.push(own);
        Ok(next_preview)
    }

    /// Where the server has no counters, as for a foreign table, the statement's own count is all there is.
    fn add_uncounted_rows(&mut self, command: &Command, preview: &Preview, count: u64) {
        let (Some(table), Some(measured)) = (preview.target(), self.meter.measurements.last_mut()) else { return };
        if count == 0 || table.temporary || command.change.is_none() || (preview.tracks_counts && table.kind != 'f') {
            return;
        }
        let mut rows = rows_of(&[], table.root);
        *match command.verb {
            Verb::Insert => &mut rows.inserted,
            Verb::Delete => &mut rows.deleted,
            _ => &mut rows.updated,
        } = count;
        add_change(
            &mut measured.changes,
            TableChange { oid: table.root, table: table.root_name.clone(), rows, is_expendable: false },
        );
        self.draft.note_other_change("PostgreSQL does not count its rows: a foreign table, or track_counts is off");
    }
}
