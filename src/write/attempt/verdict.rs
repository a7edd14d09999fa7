//! Judges the steps: by their text and plan before they run, and by what was measured afterwards.

use super::{Attempt, CHANGED_STRUCTURE, Verdict};
use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::Inventory;
use crate::catalog::preview::Preview;
use crate::db::{Prepared, WriteTransaction};
use crate::error::Result;
use crate::sql::command::{Command, Form, Verb};
use crate::write::check;
use crate::write::judge::{self, Concern, Forecast, Impact, Loss};
use crate::write::measure::effects::{self, Past};
use crate::write::measure::losses;
use crate::write::record::TableChange;
use crate::write::step::{SqlStep, Step};

impl Attempt<'_> {
    /// Whether the text or the plan shows a danger that nobody has agreed to. A dry run only takes note of it.
    pub(super) fn sees_danger_ahead(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        step: &SqlStep,
        prepared: &Prepared,
        preview: &Preview,
    ) -> Result<bool> {
        let row_limit = self.policy.confirm_rows;
        let forecast = Forecast { steps: &self.request.steps, next: index, preview, row_limit };
        // These callers are let through, or not, by the true count.
        let awaits_count = self.request.is_dry
            || self.gate.has_agreement()
            || !self.gate.judges_counts
            || (self.gate.accepts_expect_rows() && step.expect_rows.is_some());
        let is_alarming = forecast.text_is_alarming()
            || (!awaits_count && judge::plan_is_alarming(transaction, prepared, preview, row_limit)?);
        if !is_alarming {
            return Ok(false);
        }
        let mut impact = forecast.impact(transaction, self.meter.changes())?;
        for concern in self.foreseen.concerns.iter().filter(|concern| concern.loss == Loss::ExposeSecret) {
            impact.add_concern(concern.clone());
        }
        if !self.request.is_dry && self.gate.approval(&impact, awaits_count).is_none() {
            self.record.impact = impact;
            self.record.statements.clear();
            return Ok(true);
        }
        for concern in impact.concerns.into_iter().filter(|concern| !concern.loss.is_about_counts()) {
            self.foreseen.add_concern(concern);
        }
        Ok(false)
    }

    pub(super) fn judge(&mut self, transaction: &mut WriteTransaction) -> Result<Verdict> {
        let inventories = self.meter.inventories(transaction, self.tracks_counts)?;
        self.describe_steps(inventories.as_ref());
        let mut impact = Impact { changes: self.meter.changes(), ..std::mem::take(&mut self.foreseen) };
        if let Some(inventories) = &inventories {
            self.add_structure_changes(inventories, &mut impact)?;
        }
        if !self.tracks_counts {
            self.add_uncounted_tables(&mut impact);
        }
        if self.gate.judges_counts {
            judge::add_row_concerns(&mut impact, self.policy.confirm_rows, Some(transaction))?;
        }
        let approval = self.gate.approval(&impact, self.rows_were_expected);
        self.record.impact = impact;
        if self.request.is_dry {
            self.record.would_ask = approval.is_none();
            return Ok(Verdict::GoAhead);
        }
        self.record.confirmed_by = approval.flatten();
        Ok(if approval.is_some() { Verdict::GoAhead } else { Verdict::Stop })
    }

    fn describe_steps(&mut self, inventories: Option<&[Inventory; 2]>) {
        let (nothing, no_command) = (Footprint::default(), Command::default());
        let mut footprint = &nothing;
        for (index, measured) in self.meter.measurements.iter().enumerate() {
            let command = self.request.steps[index].command().unwrap_or(&no_command);
            let mut effects = effects::structure_effects(&Past { footprint, inventories }, measured, command);
            let mut others = effects::without_own_rows(&measured.changes, &self.own_rows[index]);
            // The rows of CREATE TABLE AS, of its kin and of REFRESH are the statement's own.
            others.retain(|change| command.form != Form::Utility || !is_new_or_refreshed(change, inventories));
            effects.other_tables = self.tracks_counts.then_some(others);
            self.record.statements[index].effects = effects;
            footprint = &measured.footprint;
        }
    }

    fn add_structure_changes(&mut self, inventories: &[Inventory; 2], impact: &mut Impact) -> Result<()> {
        let [before, after] = inventories;
        let is_lasting = self.meter.changed_lasting_structure(inventories, self.tracks_counts);
        let is_written_out = self
            .request
            .steps
            .iter()
            .filter_map(Step::command)
            .any(|command| command.form == Form::Utility && command.verb != Verb::Set);
        let by_code = self.ran_code || !is_written_out;
        if is_lasting && by_code && !self.policy.allow_ddl {
            return Err(check::ddl_is_off("Code that this call ran"));
        }
        let keeps_only_statistics =
            self.request.steps.iter().filter_map(Step::command).all(|command| !command.changes_structure);
        if is_lasting && (by_code || !keeps_only_statistics) {
            self.draft.note_structure_change(CHANGED_STRUCTURE);
        }
        let emptied: Vec<&str> =
            self.record.statements.iter().flat_map(|it| &it.effects.emptied).map(String::as_str).collect();
        for concern in losses::losses(before, after, &emptied, by_code) {
            impact.add_concern(concern);
        }
        self.meter.mark_expendable(&mut impact.changes, inventories);
        Ok(())
    }

    /// Without counters, a writer's lock on a table is the only sign that its rows may have changed.
    fn add_uncounted_tables(&mut self, impact: &mut Impact) {
        for table in self.meter.written_tables().filter(|table| table.kind == Some('r')) {
            let is_target = self.own_rows.iter().flatten().any(|own| own.root == table.root);
            if !is_target {
                impact.add_concern(Concern::new(Loss::Uncounted, &table.root_name));
                self.draft.note_other_change("PostgreSQL does not count its rows: track_counts is off");
            }
        }
    }
}

fn is_new_or_refreshed(change: &TableChange, inventories: Option<&[Inventory; 2]>) -> bool {
    let is_new = |[before, after]: &[Inventory; 2]| {
        after.relations.contains_key(&change.oid) && !before.relations.contains_key(&change.oid)
    };
    change.is_expendable || inventories.is_some_and(is_new)
}
