//! One run of a call's steps, inside one transaction: each is looked at, run and measured, and then all are judged.

use super::judge::{self, Concern, Forecast, Gate, Impact, Loss};
use super::measure::effects::{self, OwnRows, Past};
use super::measure::{Meter, losses};
use super::pipeline::WriteRequest;
use super::record::{Purpose, Record, StatementRecord, TableChange, add_change, rows_of};
use super::step::{SqlStep, Step};
use super::undo::{RestoreState, RestoreStep, UndoDraft};
use super::{builds, capture, check, expectation, secrecy};
use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::Inventory;
use crate::catalog::preview::Preview;
use crate::config::{Config, MaskPatterns, WritePolicy};
use crate::db::{Prepared, WriteTransaction};
use crate::error::Result;
use crate::masking;
use crate::sql::command::{Command, Form, Verb};

pub const CHANGED_STRUCTURE: &str =
    "Only changes to rows can be undone, and it changed the structure or emptied a table";

pub enum Verdict {
    GoAhead,
    /// It needs a confirmation that it does not have. The record's impact says why.
    Stop,
}

pub struct Attempt<'a> {
    request: &'a WriteRequest,
    policy: &'a WritePolicy,
    masks: &'a MaskPatterns,
    gate: &'a Gate<'a>,
    meter: Meter,
    record: &'a mut Record,
    /// For each step that has run, the rows that its own count covers.
    own_rows: Vec<Vec<OwnRows>>,
    /// What was seen coming, which includes concerns that no measurement shows.
    foreseen: Impact,
    restore_state: RestoreState,
    tracks_counts: bool,
    ran_code: bool,
    /// Every row that was updated or deleted was announced with `expect_rows`.
    rows_were_expected: bool,
    pub draft: UndoDraft,
    pub may_have_set_sequence: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(
        request: &'a WriteRequest,
        config: &'a Config,
        gate: &'a Gate,
        meter: Meter,
        record: &'a mut Record,
    ) -> Self {
        Self {
            request,
            policy: &config.policy,
            masks: &config.masks,
            gate,
            meter,
            record,
            own_rows: Vec::new(),
            foreseen: Impact::default(),
            restore_state: RestoreState::default(),
            tracks_counts: true,
            ran_code: false,
            rows_were_expected: true,
            draft: UndoDraft::new(config.policy.undo_rows),
            may_have_set_sequence: false,
        }
    }

    /// `preview` is the first step's.
    pub fn run(&mut self, transaction: &mut WriteTransaction, mut preview: Preview) -> Result<Verdict> {
        for (index, step) in self.request.steps.iter().enumerate() {
            self.record.failed_at = Some(index);
            self.tracks_counts &= preview.tracks_counts;
            self.ran_code |= step.runs_code(&preview);
            let next_preview = match step {
                Step::Sql(sql) => self.run_sql(transaction, index, sql, &preview)?,
                Step::Restore(restore) => Some(self.run_restore(transaction, index, restore, &preview)?),
            };
            let Some(next_preview) = next_preview else {
                self.record.failed_at = None;
                return Ok(Verdict::Stop);
            };
            preview = next_preview;
        }
        self.record.failed_at = None;
        if self.meter.fire_deferred(transaction)? {
            self.ran_code = true;
            self.rows_were_expected = false;
            self.draft.note_other_change("A deferred trigger changed rows");
        }
        self.judge(transaction)
    }

    /// Returns the next step's preview, or None if it stopped before running.
    fn run_sql(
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
        // Nobody sees what an earlier step of a dry run has stored, except in these samples.
        let first = if is_dry { 0 } else { index };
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

    fn run_restore(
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
        RestoreStep::check_no_cascade(preview, &own, &measured.changes)?;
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

    /// Whether the text or the plan shows a danger that nobody has agreed to. A dry run only takes note of it.
    fn sees_danger_ahead(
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

    fn judge(&mut self, transaction: &mut WriteTransaction) -> Result<Verdict> {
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

impl StatementRecord {
    pub(super) fn of_unmeasured(command: &Command) -> Self {
        let purpose = match command.form {
            Form::Utility if command.verb == Verb::Set => Purpose::Setting,
            Form::Utility | Form::NonTransactional => Purpose::Structure,
            _ => Purpose::Data,
        };
        Self { command: command.tag.clone(), purpose, ..Self::default() }
    }
}

fn is_new_or_refreshed(change: &TableChange, inventories: Option<&[Inventory; 2]>) -> bool {
    let is_new = |[before, after]: &[Inventory; 2]| {
        after.relations.contains_key(&change.oid) && !before.relations.contains_key(&change.oid)
    };
    change.is_expendable || inventories.is_some_and(is_new)
}
