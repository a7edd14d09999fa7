//! Judges a phase by what it has done, together with what the rest of the call is seen to do.

use super::{Phase, PhaseOutcome};
use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::Inventory;
use crate::db::WriteTransaction;
use crate::error::{Error, Result};
use crate::sql::command::{Form, Verb};
use crate::write::judge::{self, Impact, Loss, Verdict};
use crate::write::measure::account;
use crate::write::measure::effects::{self, BeforeStatement};
use crate::write::observe::CapturedRows;
use crate::write::record::{TableChange, add_change};
use crate::write::request::WriteForm;
use crate::write::schema::SchemaChange;
use crate::write::undo::Undone;
use crate::write::{batches, observe, roles};
use std::collections::HashSet;
use std::ops::ControlFlow;

/// Each keeps an undo file of its own.
const MAX_UNDONE_PHASES: usize = 100;

impl Phase<'_> {
    /// `rest` is the forecast for steps that have not run.
    pub(super) fn judge(&mut self, transaction: &mut WriteTransaction, rest: Impact) -> Result<PhaseOutcome> {
        self.record.failed_at = None;
        if self.meter.circumstances.is_none() {
            self.measure_last(transaction, None)?;
        }
        // Half a phase may well break a deferred constraint.
        if !self.is_cut_short && self.meter.fire_deferred(transaction)? {
            self.rows_were_expected = false;
        }
        let mut impact = Impact {
            is_forecast: rest.is_forecast || self.is_cut_short,
            is_estimate: rest.is_estimate,
            ..Impact::default()
        };
        let inventory = self.take_inventory(transaction)?;
        let mut account = account::of(&self.meter, &self.done.made, self.request);
        let steps = &self.request.steps[self.range.clone()];
        let role_concerns = match self.surroundings.config.limits.allow_admin.roles {
            true => roles::judge(transaction, self.roles.as_deref(), &self.meter, steps)?,
            false => None,
        };
        let may_change_roles = impact.is_forecast && self.request.steps.iter().any(|it| it.statement.roles.is_some());
        if role_concerns.is_some() || may_change_roles {
            account.gap = Some("It changes roles".to_owned());
        }
        account.concerns.extend(role_concerns.into_iter().flatten());
        let mut schema_change = None;
        if let Some(inventory) = &inventory {
            let wants_undo = !self.is_cut_short && self.obstacle_to_undo(&[], &[]).is_none();
            match self.examine(transaction, inventory, &mut account.changes, wants_undo)? {
                ControlFlow::Continue(change) => schema_change = change,
                ControlFlow::Break(outcome) => return Ok(outcome),
            }
        }
        let measured = schema_change.as_mut().map(|change| std::mem::take(&mut change.concerns)).unwrap_or_default();
        self.clues.mark_incidental(&mut account.changes, &self.meter);
        self.record.uncounted =
            account.concerns.iter().filter(|it| it.loss == Loss::Uncounted).map(|it| it.subject.clone()).collect();

        let made = &self.done.made;
        let mut expected = rest.changes;
        expected.iter_mut().for_each(|change| change.is_expendable |= made.has(change.oid));
        for mut concern in self.foreseen.drain(..).chain(measured).chain(rest.concerns).chain(account.concerns) {
            if !concern.object.is_some_and(|(oid, column)| made.has_column(oid, column)) {
                // The question counts the tables as they were before the call.
                concern.size = None;
                impact.add_concern(concern);
            }
        }

        let is_ddl = self.request.steps[self.range.clone()].iter().any(|step| step.command().changes_structure);
        let has_changed = inventory.is_some()
            || self.alone.as_ref().is_some_and(|step| is_ddl || step.command().form == Form::Procedure)
            || account.gap.is_some()
            || account.changes.iter().any(|it| !it.is_expendable);
        impact.no_undo = self.obstacle_to_undo(&account.changes, &expected).or(account.gap).or(rest.no_undo);
        if has_changed && impact.no_undo.is_none() && !self.is_cut_short {
            impact.no_undo = self.capture(transaction, &mut account.changes, schema_change)?.err();
        }
        self.record.undone.iter().flat_map(Undone::concerns).for_each(|concern| impact.add_concern(concern));
        if self.captured.is_some()
            || impact.no_undo.is_some() && (has_changed || !expected.is_empty() && self.request.is_dry)
        {
            self.done.undo = impact.no_undo.clone().map(Err);
        } else if is_ddl && self.done.undo.is_none() && !self.is_cut_short && self.range.end == self.request.steps.len()
        {
            // Otherwise an undo without an id would take the write before.
            self.done.undo = Some(Err("It changed no definition and no row".to_owned()));
        }
        account.changes.into_iter().for_each(|change| add_change(&mut self.done.changes, change));
        self.add_row_concerns(transaction, &mut impact, expected)?;

        let verdict = self.gate.verdict(&impact, self.rows_were_expected);
        self.record.impact = impact;
        if self.request.is_dry {
            self.record.would_ask = verdict == Verdict::Ask;
            return Ok(PhaseOutcome::Ready);
        }
        self.record.confirmed_by = verdict.approver().or(self.record.confirmed_by);
        Ok(match verdict {
            Verdict::Ask => PhaseOutcome::NeedsAgreement,
            _ if self.is_cut_short => PhaseOutcome::StoppedNeedlessly,
            _ => PhaseOutcome::Ready,
        })
    }

    /// Keeps all that an undo needs. The inner error says why there is none.
    fn capture(
        &mut self,
        transaction: &mut WriteTransaction,
        changes: &mut [TableChange],
        schema_change: Option<SchemaChange>,
    ) -> Result<std::result::Result<(), String>> {
        let (mut schema, mut rows, mut skipped) = (None, CapturedRows::default(), HashSet::new());
        if let Some(SchemaChange { undo, written, copied, .. }) = schema_change {
            self.record
                .undone
                .iter_mut()
                .for_each(|undone| undone.compare_schema(&written, transaction.facts().version));
            let (undo, copied_rows) = match undo {
                Ok(undo) => undo,
                Err(reason) => return Ok(Err(reason)),
            };
            let made = self.meter.changed_tables().map(|(table, _)| table.oid).filter(|oid| self.done.made.has(*oid));
            skipped.extend(copied.into_keys().chain(made));
            (schema, rows) = (Some(undo).filter(|undo| !undo.is_empty()), copied_rows);
        }
        let mut captured = match observe::keep(transaction, &self.meter, &self.clues, changes, (rows, &skipped))? {
            Ok(captured) => captured,
            Err(reason) => return Ok(Err(reason)),
        };
        if let Some(undone) = self.record.undone.as_mut().filter(|_| self.meter.may_have_fired() && schema.is_none()) {
            undone.add_side_effects(&captured);
        }
        if schema.is_some() || !captured.header.changes.is_empty() {
            captured.header.schema = schema;
            captured.header.earlier = self.done.undo.clone().and_then(std::result::Result::ok);
            self.captured = Some(captured);
        }
        Ok(Ok(()))
    }

    /// A reason why the call can have no undo, if one is known before its old rows are searched for.
    pub(super) fn obstacle_to_undo(&self, changes: &[TableChange], expected: &[TableChange]) -> Option<String> {
        let (plan, limit) = (self.plan, self.surroundings.config.policy.undo_rows);
        let rows: u64 = changes.iter().chain(expected).map(TableChange::rows_to_put_back).sum();
        let reason = if plan.alters_outside_transaction {
            "It has a command that cannot run in a transaction"
        } else if let Some(Err(earlier)) = &self.done.undo {
            earlier
        } else if matches!(self.request.form, WriteForm::Batch) {
            batches::NO_UNDO
        } else if plan.phases > MAX_UNDONE_PHASES {
            return Some(format!("It commits in more than {MAX_UNDONE_PHASES} parts"));
        } else if limit == 0 {
            "Undo is off (PG_UNDO_ROWS)"
        } else if rows > limit {
            return Some(format!("It changes more than {limit} rows (PG_UNDO_ROWS)"));
        } else if self.surroundings.is_last_call && !self.surroundings.memory.files.is_lasting() {
            "The call command has nowhere to keep an undo (PG_UNDO_DIR)"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }

    fn add_row_concerns(
        &self,
        transaction: &mut WriteTransaction,
        impact: &mut Impact,
        expected: Vec<TableChange>,
    ) -> Result<()> {
        // Rows that are still to be deleted are still in their tables, as updated ones are.
        impact.changes.clone_from(&self.done.changes);
        for mut change in expected.iter().cloned() {
            (change.rows.updated, change.rows.deleted) = (change.rows.lost(), 0);
            add_change(&mut impact.changes, change);
        }
        if self.gate.judges_counts {
            judge::add_row_concerns(impact, self.surroundings.config.policy.confirm_rows, Some(transaction))?;
        }
        // What an undo replaces is what the write put there, and that write can be sent again.
        impact.concerns.retain(|concern| concern.loss != Loss::NoUndo || self.request.undoing().is_none());
        impact.changes.clone_from(&self.done.changes);
        expected.into_iter().for_each(|change| add_change(&mut impact.changes, change));
        Ok(())
    }

    /// Works out what each measured stretch did beyond its own rows. Returns the tables that were emptied.
    pub(super) fn describe_steps(&mut self, inventory: Option<&Inventory>) -> Result<Vec<String>> {
        let (mut emptied, mut footprint) = (Vec::new(), &Footprint::default());
        let is_script = self.request.is_script();
        // A script's result leaves out the tables that the script itself created.
        let is_wanted = |oid: &u32| !is_script || !self.done.made.has(*oid);
        let mut statements = self.record.statements.iter_mut().filter(|_| !is_script && self.alone.is_none());
        for measured in &self.meter.measurements {
            let mut effects =
                effects::structure_effects(&BeforeStatement { footprint, inventory }, measured, is_wanted);
            footprint = &measured.footprint;
            emptied.extend(effects.emptied.iter().cloned());
            self.done.effects.add(effects.clone());
            let Some(statement) = statements.next() else { continue };
            let (own, mut others) = effects::split_own_rows(measured);
            // The rows of CREATE TABLE AS, of its kin and of REFRESH are the statement's own.
            let is_filled = |change: &TableChange| change.is_expendable || self.done.made.has(change.oid);
            others.retain(|change| measured.command.form != Form::Utility || !is_filled(change));
            let updates_itself = |change: &TableChange| {
                measured.own.is_some_and(|own| own.root == change.oid) && change.rows.updated > 0
            };
            if !self.gate.judges_counts && others.iter().any(updates_itself) {
                return Err(Error::refused(
                    "A foreign key or trigger updates other rows of this table, so later batches would find other rows \
                     than one statement does. Leave batch_size out, or store the keys in another table first and join to that.",
                ));
            }
            let does_several =
                measured.command.verb == Verb::Merge || measured.command.change.as_ref().is_some_and(|it| it.upserts);
            statement.own_rows = Some(own).filter(|_| does_several);
            effects.other_tables = self.record.tracks_counts.then_some(others);
            statement.effects = effects;
        }
        Ok(emptied)
    }
}
