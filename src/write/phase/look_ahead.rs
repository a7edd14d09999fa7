//! Decides when to ask before running. A measurement is exact, but running a write takes the very locks, and does the
//! very work, that the question is about. And some dangers leave nothing to measure.

use super::previews::LARGE_TABLE_BYTES;
use super::{Phase, PhaseOutcome};
use crate::catalog::preview::Preview;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::review;
use crate::secrets::{self, SecretCopy};
use crate::sql::command::{Danger, Form, Verb};
use crate::sql::script::ScriptEntry;
use crate::write::judge::{self, Concern, Forecast, Impact, Loss, SHORT_CALL, Verdict};
use crate::write::record::StatementRecord;
use crate::write::request::Step;
use std::ops::Range;

/// A dry run that would change more rows only counts them, since they would all be left behind dead.
const MAX_DRY_ROWS: u64 = 100_000;

impl Phase<'_> {
    /// What these steps, which have not run, would do. Nothing is looked up for a caller who is not asked.
    pub(super) fn forecast(
        &self,
        transaction: &mut WriteTransaction,
        range: Range<usize>,
        with_rows: bool,
    ) -> Result<Forecast> {
        judge::forecast(
            transaction,
            self.steps_in(if self.gate.applies() { range } else { 0..0 }),
            &self.done.made,
            with_rows,
        )
    }

    fn steps_in(&self, range: Range<usize>) -> (&[Step], &[ScriptEntry]) {
        (&self.request.steps[range.clone()], &self.plan.script.entries[range])
    }

    /// Some if the phase must not begin.
    pub(super) fn look_before_running(&mut self, transaction: &mut WriteTransaction) -> Result<Option<PhaseOutcome>> {
        let (steps, first) = (&self.request.steps, self.range.start);
        if self.request.is_script() {
            self.previews.find_old_tables(transaction, &self.plan.script.entries[self.range.clone()])?;
        }
        if self.request.is_dry && self.awaits_agreement() {
            self.record.impact = Impact { concerns: self.foreseen.clone(), is_forecast: true, ..Impact::default() };
            return Ok(Some(PhaseOutcome::NeedsAgreement));
        }
        let shows_danger = self.request.commands().any(|command| !command.dangers.is_empty());
        if self.request.is_dry || !self.plan.looks_ahead || !shows_danger || first > 0 {
            return Ok(None);
        }
        if self.gate.has_agreement() {
            // A table that is dropped cannot be counted afterwards, so one that has filled since is looked for now.
            let mut grown = self.forecast(transaction, 0..steps.len(), false)?.impact;
            grown.concerns.retain(|concern| self.gate.has_agreed_to(concern));
            judge::add_table_sizes(&mut grown, transaction)?;
            if self.gate.verdict(&grown, false) == Verdict::Ask {
                self.record.impact = grown;
                return Ok(Some(PhaseOutcome::NeedsAgreement));
            }
        } else if steps.len() <= SHORT_CALL {
            // Where running would tell more, it runs, so that one question covers it all.
            let Forecast { impact, is_complete } = self.forecast(transaction, 0..steps.len(), true)?;
            let may_copy_secret = self.plan.script.entries.iter().any(|entry| entry.transfer_outline.is_some());
            if is_complete && !may_copy_secret && self.gate.verdict(&impact, false) == Verdict::Ask {
                return self.stop(transaction, impact).map(Some);
            }
        }
        Ok(None)
    }

    /// Notes the concerns about a step that no later measurement would show. Returns where it copies secrets.
    pub(super) fn note_unmeasurable(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        preview: &Preview,
    ) -> Result<Vec<SecretCopy>> {
        let (step, entry) = (&self.request.steps[index], &self.plan.script.entries[index]);
        let (masks, mut exposures) = (&self.surroundings.config.masks, Vec::new());
        if !masks.is_off() && (self.previews.is_new_transfer(entry) || !self.request.is_script()) {
            let functions: Vec<&str> = preview.function_bodies.iter().map(|[name, _]| name.as_str()).collect();
            exposures = secrets::exposures(transaction, &step.statement, &step.params, &functions)?;
        }
        for SecretCopy { table, column, secret } in &exposures {
            let place = column.as_ref().map_or(table.clone(), |column| format!("{table}.{column}"));
            self.foreseen.push(Concern::new(Loss::ExposeSecret, &place).part(secret, secret.clone()));
        }
        self.record.exposes_secret |= !exposures.is_empty();
        if step.command().dangers.iter().any(is_unmeasurable) && !self.previews.is_on_new_tables(entry) {
            self.foreseen.extend(self.forecast(transaction, index..index + 1, false)?.impact.concerns);
        }
        if self.gate.applies() && may_call_setval_unseen(step, preview) {
            self.foreseen.push(Concern::new(Loss::SetSequenceBack, judge::ANY_SEQUENCE));
        }
        Ok(exposures)
    }

    /// Whether the step must wait for an agreement that is known to be missing: it was what needs it, or no rollback
    /// would undo it.
    pub(super) fn must_wait(&self, index: usize, is_for_good: bool) -> bool {
        let is_due = self.plan.known.iter().any(|(first, _)| *first <= index) || (is_for_good && self.plan.looks_ahead);
        is_due && !self.request.is_dry && self.awaits_agreement()
    }

    /// Some if the step is too much work to run before anyone has agreed to it, or to run only for a dry run.
    pub(super) fn stop_before_much_work(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        preview: &Preview,
    ) -> Result<Option<PhaseOutcome>> {
        let (steps, row_limit) = (&self.request.steps, self.surroundings.config.policy.confirm_rows);
        let step = &steps[index];
        if self.request.is_dry {
            let may_be_many = self.gate.judges_counts && judge::may_change_more_than(step, preview, MAX_DRY_ROWS);
            return if may_be_many { self.count_instead(transaction, index) } else { Ok(None) };
        }
        // These callers are let through, or not, by the true count.
        let awaits_count = self.gate.has_agreement() || (self.gate.accepts_expect_rows() && step.expect_rows.is_some());
        if !self.gate.applies() || !self.plan.looks_ahead || !self.gate.judges_counts || awaits_count {
            return Ok(None);
        }
        if self.only_fills_new_columns(index, preview) {
            return Ok(None);
        }
        let is_worth_a_plan =
            steps.len() <= SHORT_CALL || preview.target().is_some_and(|it| it.bytes > Some(LARGE_TABLE_BYTES));
        let is_alarming = match step.command().dangers.is_empty() {
            true => {
                is_worth_a_plan
                    && judge::may_change_more_than(step, preview, row_limit)
                    && judge::planned_rows(transaction, step)? > row_limit
            }
            false => self.previews.names_large_table(transaction, &steps[index..])?,
        };
        if !is_alarming {
            return Ok(None);
        }
        let own = self.forecast(transaction, index..index + 1, true)?.impact;
        if own.concerns.is_empty() && own.lost_rows() <= row_limit {
            return Ok(None);
        }
        let mut rest = self.forecast(transaction, index + 1..steps.len(), true)?.impact;
        rest.add(own);
        self.stop(transaction, rest).map(Some)
    }

    /// Whether the step only gives values to columns that the call adds, in a table that is not too large to block.
    fn only_fills_new_columns(&self, index: usize, preview: &Preview) -> bool {
        let (Some(change), Some(table)) = (&self.request.steps[index].command().change, preview.target()) else {
            return false;
        };
        let is_new = |column: &String| {
            let mut added = self.request.steps[..index].iter().flat_map(|step| &step.command().adds_columns);
            added.any(|(to, name)| name == column && to.last() == change.table.last())
        };
        !change.assigned.is_empty()
            && table.bytes < Some(review::LARGE_TABLE_BYTES)
            && change.assigned.iter().all(is_new)
    }

    fn count_instead(&mut self, transaction: &mut WriteTransaction, index: usize) -> Result<Option<PhaseOutcome>> {
        let steps = &self.request.steps;
        let own = judge::forecast(transaction, self.steps_in(index..index + 1), &self.done.made, true)?.impact;
        if own.lost_rows() <= MAX_DRY_ROWS {
            return Ok(None);
        }
        let mut counted = StatementRecord::of(steps[index].command());
        counted.written.rows_affected = own.changes[0].rows.lost();
        let mut rest =
            judge::forecast(transaction, self.steps_in(index + 1..steps.len()), &self.done.made, true)?.impact;
        rest.add(own);
        self.stop(transaction, rest)?;
        self.record.statements.push(counted);
        (self.record.counted_at, self.range.end) = (Some(index), index);
        self.done.changes.clone_from(&self.record.impact.changes);
        Ok(Some(PhaseOutcome::Ready))
    }

    /// Judges what has run together with `rest`, the forecast for what has not.
    pub(super) fn stop(&mut self, transaction: &mut WriteTransaction, rest: Impact) -> Result<PhaseOutcome> {
        (self.is_cut_short, self.rows_were_expected) = (true, false);
        self.judge(transaction, rest)
    }

    fn awaits_agreement(&self) -> bool {
        let so_far = Impact { concerns: self.foreseen.clone(), ..Impact::default() };
        self.gate.verdict(&so_far, false) == Verdict::Ask
    }
}

/// No measurement could stop a `setval` in time, so one that a function or a string mentions is taken as meant.
pub(super) fn may_call_setval_unseen(step: &Step, preview: &Preview) -> bool {
    let command = step.command();
    let is_in_string = command.form == Form::Procedure && command.verb == Verb::Do && command.dynamic_sql;
    preview.calls_setval() || (is_in_string && step.sql.to_lowercase().contains("setval"))
}

/// Protection that is lifted counts even if the call puts it back.
fn is_unmeasurable(danger: &Danger) -> bool {
    let lifts_protection = matches!(
        danger,
        Danger::DisableTrigger { .. } | Danger::DisableRowSecurity { .. } | Danger::DisableAllTriggers
    );
    lifts_protection
        || matches!(
            danger,
            Danger::RestartSequence { .. } | Danger::RestartIdentity { .. } | Danger::SetSequence { .. }
        )
}
