//! A phase's part in judging DDL: it looks at the past before its steps run, and at the difference afterwards.

use super::{Phase, PhaseOutcome};
use crate::analysis::diagnosis::readable_bytes;
use crate::catalog::footprint::LockedRelation;
use crate::catalog::inventory::Inventory;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::review::LARGE_TABLE_BYTES;
use crate::sql::command::{Command, Danger, Form, TableAction, Utility, Verb};
use crate::write::judge::{Concern, FEW_ROWS, Loss};
use crate::write::record::TableChange;
use crate::write::schema::{self, Examination, Guess, Past, SchemaChange};
use crate::write::{Step, check};
use std::ops::ControlFlow;
use std::time::Duration;

/// A phase that took longer is not run again only to be described, since it would hold its locks as long once more.
const REPEATABLE_WORK: Duration = Duration::from_secs(5);

impl<'a> Phase<'a> {
    /// Returns whether there was anything to look at.
    pub(super) fn look_at_past(&mut self, transaction: &mut WriteTransaction, guess: Option<Guess>) -> Result<bool> {
        let row_limit = self.surroundings.config.policy.undo_rows;
        let is_of_use = self.gate.applies() || self.obstacle_to_undo(&[], &[]).is_none();
        let past = match (&self.plan.needed_past, guess) {
            (Some(needed), _) => Some(Past::as_needed(transaction, needed, row_limit)?),
            (None, Some(guess)) if is_of_use => Some(Past::as_guessed(transaction, guess, row_limit)?),
            _ => None,
        };
        let has_looked = past.is_some();
        self.past = Some(past.unwrap_or_default());
        Ok(has_looked)
    }

    /// The catalog before and after, if the phase changed the structure of anything that lasts; and the tables that
    /// it emptied.
    pub(super) fn take_inventory(
        &mut self,
        transaction: &mut WriteTransaction,
    ) -> Result<Option<(Inventory, Vec<String>)>> {
        let inventory = self.meter.inventory(transaction, self.past.as_ref().map_or("", |past| &past.snapshot))?;
        inventory.iter().for_each(|inventory| self.done.made.learn(inventory, self.meter.footprint()));
        let emptied = self.describe_steps(inventory.as_ref())?;
        let Some(inventory) = inventory else { return Ok(None) };
        let only_changes_rows = self.commands().all(|command| command.change.is_some() || command.verb == Verb::Set);
        let is_lasting = schema::has_changed(&inventory, &self.meter)
            && !(only_changes_rows && schema::only_adds_children(&inventory, &self.meter));
        if is_lasting && !self.surroundings.config.policy.allow_ddl {
            return Err(check::ddl_is_off("Code that this call ran"));
        }
        let changes_filling =
            inventory.old_relations().any(|(old, new)| new.is_some_and(|new| new.is_unfilled != old.is_unfilled));
        Ok((is_lasting || changes_filling).then_some((inventory, emptied)))
    }

    /// Marks the changes that did little but fill new columns. It breaks off if the phase must run again.
    pub(super) fn examine(
        &mut self,
        transaction: &mut WriteTransaction,
        (inventory, emptied): &(Inventory, Vec<String>),
        changes: &mut [TableChange],
        wants_undo: bool,
    ) -> Result<ControlFlow<PhaseOutcome, Option<SchemaChange>>> {
        if !wants_undo && !self.gate.applies() && !self.request.is_dry {
            return Ok(ControlFlow::Continue(None));
        }
        let runs_unseen_sql = |command: &Command| command.form == Form::Procedure && command.dynamic_sql;
        let ran_unread_code = self.commands().any(runs_unseen_sql)
            || self.meter.may_have_fired() && self.request.undoing().is_none()
            || self.meter.measurements.iter().any(|it| it.called_users_code);
        let (past, may_run_again) = (self.past.take().unwrap_or_default(), self.may_run_again());
        let examination = Examination {
            inventory,
            meter: &self.meter,
            clues: &self.clues,
            made: &self.done.made,
            made_earlier: &self.record.done.made,
            emptied,
            expendable: changes.iter().filter(|change| change.is_expendable).map(|change| change.oid).collect(),
            conversions: self.commands().flat_map(|command| &command.dangers).filter_map(conversion).collect(),
            renames_columns: self.commands().any(renames_column),
            ran_unread_code,
            wants_undo,
            row_limit: self.surroundings.config.policy.undo_rows,
            version: transaction.facts().version,
        };
        let mut change = match examination.examine(transaction, past, may_run_again)? {
            Ok(change) => change,
            Err(needed) => return Ok(ControlFlow::Break(PhaseOutcome::LackedPast(needed))),
        };
        for rows in changes {
            let stores = self.meter.changed_tables().filter(|(store, _)| store.root == rows.oid);
            let counts: Option<Vec<u64>> = stores.map(|(store, _)| change.copied.get(&store.oid).copied()).collect();
            rows.is_expendable |=
                counts.is_some_and(|counts| !counts.is_empty() && counts.iter().sum::<u64>() <= FEW_ROWS);
        }
        if ran_unread_code {
            change.concerns.extend(self.unforeseen_rewrites(inventory));
        }
        Ok(ControlFlow::Continue(Some(change)))
    }

    /// Those of its steps or, in an undo, of the stored statements.
    fn commands(&self) -> impl Iterator<Item = &'a Command> + use<'a> {
        let stored = self.request.undoing().into_iter().flat_map(|undoing| &undoing.statements).map(|it| &it.command);
        self.request.steps[self.range.clone()].iter().map(Step::command).chain(stored)
    }

    /// Nobody must be able to tell: the values that a try has taken from a sequence are gone.
    fn may_run_again(&self) -> bool {
        let is_altered =
            |it: &LockedRelation| it.is_locked("AccessExclusiveLock") || it.is_locked("ShareRowExclusiveLock");
        let mut relations = self.meter.footprint().relations.values();
        let used_sequence = relations.any(|it| it.kind == Some('S') && !it.temporary && !is_altered(it));
        self.plan.needed_past.is_none() && !used_sequence && self.started.elapsed() < REPEATABLE_WORK
    }

    fn unforeseen_rewrites(&self, inventory: &Inventory) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for (old, new) in inventory.old_relations().filter(|(old, _)| old.kind == 'r') {
            let bytes =
                self.meter.footprint().relations.get(&old.oid).and_then(|table| table.bytes).unwrap_or_default();
            let name = &old.topmost(&inventory.relations[0]).name;
            let is_foreseen = self.foreseen.iter().any(|it| it.loss == Loss::LongLock && it.subject == *name);
            if new.is_some_and(|new| new.file != old.file) && bytes > LARGE_TABLE_BYTES && !is_foreseen {
                let detail = format!(
                    "reads and writes of {name} while it rewrites the table ({})",
                    readable_bytes(bytes as i64)
                );
                concerns.push(Concern::new(Loss::LongLock, name).about(old.oid, 0).part("", detail));
            }
        }
        concerns
    }
}

fn conversion(danger: &Danger) -> Option<(&str, bool)> {
    if let Danger::ChangeType { column, computed, .. } = danger { Some((column, *computed)) } else { None }
}

fn renames_column(command: &Command) -> bool {
    command.utilities.iter().any(|each| match &each.utility {
        Utility::AlterTable(alter) => alter.actions().any(|action| matches!(action, TableAction::RenameColumn { .. })),
        _ => false,
    })
}
