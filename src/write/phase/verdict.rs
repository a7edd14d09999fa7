//! Judges a phase by what it has done, together with what the rest of the call is seen to do.

use super::{Phase, PhaseOutcome};
use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::Inventory;
use crate::db::WriteTransaction;
use crate::error::{Error, Result};
use crate::sql::command::{Command, Form, Verb};
use crate::write::judge::{self, Impact, Loss, Verdict};
use crate::write::measure::effects::{self, BeforeStatement};
use crate::write::measure::{account, losses};
use crate::write::record::{TableChange, add_change};
use crate::write::request::{Step, WriteForm};
use crate::write::{batches, check, observe};

const CHANGED_STRUCTURE: &str = "Only changes to rows can be undone, and it changes the structure or empties a table";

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
        let changed_structure = self.add_structure_changes(transaction, &mut impact)?;
        let mut account = account::of(&self.meter, &self.done.made, self.request);
        self.clues.mark_incidental(&mut account.changes, &self.meter);
        self.record.uncounted =
            account.concerns.iter().filter(|it| it.loss == Loss::Uncounted).map(|it| it.subject.clone()).collect();

        let made = &self.done.made;
        let mut expected = rest.changes;
        expected.iter_mut().for_each(|change| change.is_expendable |= made.has(change.oid));
        for mut concern in self.foreseen.drain(..).chain(rest.concerns).chain(account.concerns) {
            if !concern.object.is_some_and(|(oid, column)| made.has_column(oid, column)) {
                // The question counts the tables as they were before the call.
                concern.size = None;
                impact.add_concern(concern);
            }
        }

        let has_changed =
            changed_structure || account.gap.is_some() || account.changes.iter().any(|it| !it.is_expendable);
        impact.no_undo = self.obstacle_to_undo(changed_structure, &account.changes, &expected).or(account.gap);
        if has_changed && impact.no_undo.is_none() && !self.is_cut_short {
            match observe::keep(transaction, &self.meter, &self.clues, &mut account.changes)? {
                Ok(captured) => {
                    if let Some(undone) = self.record.undone.as_mut().filter(|_| self.meter.may_have_fired()) {
                        undone.add_side_effects(&captured);
                    }
                    self.captured = Some(captured);
                }
                Err(reason) => impact.no_undo = Some(reason),
            }
        }
        if has_changed || !expected.is_empty() && self.request.is_dry {
            self.done.undo = impact.no_undo.clone().map(Err);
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

    /// A reason why the call can have no undo, if one is known before its old rows are searched for.
    fn obstacle_to_undo(
        &self,
        changed_structure: bool,
        changes: &[TableChange],
        expected: &[TableChange],
    ) -> Option<String> {
        let (steps, limit) = (&self.request.steps, self.surroundings.config.policy.undo_rows);
        let not_run = if self.is_cut_short { &steps[..] } else { &steps[self.range.end..] };
        let is_harmless =
            |step: &Step| step.command().form == Form::NonTransactional || step.command().keeps_statistics;
        let rows: u64 = changes.iter().chain(expected).map(TableChange::rows_to_put_back).sum();
        let reason = if changed_structure || not_run.iter().any(|step| step.command().changes_structure) {
            CHANGED_STRUCTURE
        } else if let Some(Err(earlier)) = &self.done.undo {
            earlier
        } else if matches!(self.request.form, WriteForm::Batch) {
            batches::NO_UNDO
        } else if !self.request.is_dry && !steps[self.range.end..].iter().all(is_harmless) {
            "It commits in several parts"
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

    /// Returns whether the phase changed the structure of anything that lasts.
    fn add_structure_changes(&mut self, transaction: &mut WriteTransaction, impact: &mut Impact) -> Result<bool> {
        let runs_alone = self.alone.as_ref().is_some_and(|step| step.command().changes_structure);
        let Some(mut inventories) = self.meter.inventories(transaction, self.record.tracks_counts)? else {
            self.describe_steps(None)?;
            return Ok(runs_alone);
        };
        let commands = || self.request.steps[self.range.clone()].iter().map(Step::command);
        let is_ddl = |command: &Command| command.form == Form::Utility && command.verb != Verb::Set;
        let by_code = self.meter.has_run_code() || !commands().any(is_ddl);
        let only_changes_rows = commands().all(|command| command.change.is_some() || command.verb == Verb::Set);
        let is_lasting =
            self.meter.changed_lasting_structure(&inventories, self.record.tracks_counts, only_changes_rows);
        if is_lasting && by_code && !self.surroundings.config.policy.allow_ddl {
            return Err(check::ddl_is_off("Code that this call ran"));
        }
        let changed_structure =
            runs_alone || (is_lasting && (by_code || commands().any(|command| command.changes_structure)));

        let earlier_phases = &self.record.done.made;
        self.done.made.learn(&inventories, self.meter.footprint());
        earlier_phases.remove_from(&mut inventories[0]);
        let emptied = self.describe_steps(Some(&inventories))?;
        let emptied: Vec<&str> = emptied.iter().map(String::as_str).collect();
        // With a yes in hand, the small objects that the call's own text drops have been agreed to.
        let counts_small_objects = by_code || !self.gate.has_agreement();
        for concern in losses::losses(&inventories[0], &inventories[1], &emptied, counts_small_objects) {
            if by_code || concern.loss != Loss::SetSequenceBack {
                impact.add_concern(concern);
            }
        }
        Ok(changed_structure)
    }

    /// Works out what each measured stretch did beyond its own rows. Returns the tables that were emptied.
    fn describe_steps(&mut self, inventories: Option<&[Inventory; 2]>) -> Result<Vec<String>> {
        let (mut emptied, mut footprint) = (Vec::new(), &Footprint::default());
        let is_script = self.request.is_script();
        // A script's result leaves out the tables that the script itself created.
        let is_wanted = |oid: &u32| !is_script || !self.done.made.has(*oid);
        let mut statements = self.record.statements.iter_mut().filter(|_| !is_script && self.alone.is_none());
        for measured in &self.meter.measurements {
            let mut effects =
                effects::structure_effects(&BeforeStatement { footprint, inventories }, measured, is_wanted);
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
