//! Judges a phase by what it has done, together with what the rest of the script is seen to do.

use super::phase::Phase;
use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::Inventory;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::sql::command::Form;
use crate::write::attempt::Verdict;
use crate::write::check;
use crate::write::judge::{self, Concern, Impact, Loss};
use crate::write::measure::effects::{self, Past};
use crate::write::measure::losses;
use crate::write::record::{TableChange, add_change};
use crate::write::step::Step;

impl Phase<'_> {
    /// `rest` is the forecast for statements that have not run.
    pub fn judge(&mut self, transaction: &mut WriteTransaction, rest: Impact) -> Result<Verdict> {
        self.record.failed_at = None;
        self.measure(transaction)?;
        self.ran_code |= self.meter.fire_deferred(transaction)?;
        let mut impact = Impact { is_forecast: rest.is_forecast, is_estimate: rest.is_estimate, ..Impact::default() };
        let (mut changes, mut expected) = (self.meter.changes(), rest.changes);
        self.add_uncounted(&mut changes, &mut impact);
        self.foreseen.extend(rest.concerns.into_iter().filter(|concern| !concern.loss.is_about_counts()));
        if let Some(mut inventories) = self.meter.inventories(transaction, self.tracks_counts)? {
            self.done.own.remove_from(&mut inventories[0]);
            self.add_structure_changes(&inventories, &mut impact)?;
            self.meter.mark_expendable(&mut changes, &inventories);
            self.done.own.learn(&inventories);
        }
        self.foreseen.retain(|concern| !concern.table.is_some_and(|oid| self.done.own.has_relation(oid)));
        for mut concern in self.foreseen.drain(..).chain(self.certain.drain(..)) {
            // The question counts the tables as they were before the script.
            concern.size = None;
            impact.add_concern(concern);
        }
        for change in changes.iter_mut().chain(&mut expected) {
            change.is_expendable |= self.done.own.has_relation(change.oid);
        }
        changes.into_iter().for_each(|change| add_change(&mut self.done.changes, change));
        self.add_row_concerns(transaction, &mut impact, expected)?;
        let approval = self.gate.approval(&impact, false);
        self.record.impact = impact;
        self.record.would_ask = self.request.is_dry && approval.is_none();
        if !self.request.is_dry {
            self.record.confirmed_by = approval.flatten().or(self.record.confirmed_by);
        }
        Ok(if approval.is_some() || self.request.is_dry { Verdict::GoAhead } else { Verdict::Stop })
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
        judge::add_row_concerns(impact, self.surroundings.config.policy.confirm_rows, Some(transaction))?;
        impact.changes.clone_from(&self.done.changes);
        expected.into_iter().for_each(|change| add_change(&mut impact.changes, change));
        Ok(())
    }

    /// Where the server has no counters, the statements' own counts are all there is.
    fn add_uncounted(&self, changes: &mut Vec<TableChange>, impact: &mut Impact) {
        for table in self.meter.written_tables().filter(|table| table.kind == Some('f') || !self.tracks_counts) {
            match table.bare_name.as_deref().and_then(|name| self.tagged_rows.get(name)) {
                Some(&rows) => add_change(
                    changes,
                    TableChange { oid: table.root, table: table.root_name.clone(), rows, is_expendable: false },
                ),
                None if !self.tracks_counts => impact.add_concern(Concern::new(Loss::Uncounted, &table.root_name)),
                None => {}
            }
        }
    }

    fn add_structure_changes(&mut self, inventories: &[Inventory; 2], impact: &mut Impact) -> Result<()> {
        let [before, after] = inventories;
        if self.meter.changed_lasting_structure(inventories, self.tracks_counts) {
            let commands = || self.request.steps.iter().filter_map(Step::command);
            let may_run_code = commands().any(|command| command.form != Form::Utility);
            if may_run_code && !self.surroundings.config.policy.allow_ddl {
                return Err(check::ddl_is_off("Code that this script ran"));
            }
            self.done.changed_structure |= may_run_code || commands().any(|command| command.changes_structure);
        }
        let (mut emptied, mut footprint) = (Vec::new(), &Footprint::default());
        // The script's own tables are no news.
        let is_old = |oid: &u32| before.relations.contains_key(oid);
        for (measured, command) in self.meter.measurements.iter().zip(&self.measured_as) {
            let past = Past { footprint, inventories: Some(inventories) };
            let effects = effects::structure_effects_on(&past, measured, command, is_old);
            footprint = &measured.footprint;
            emptied.extend(effects.emptied.iter().cloned());
            self.done.effects.add(effects);
        }
        // With a yes in hand, the small objects that the script's own text drops have been agreed to.
        let counts_small_objects = self.ran_code || !self.gate.has_agreement();
        let emptied: Vec<&str> = emptied.iter().map(String::as_str).collect();
        for concern in losses::losses(before, after, &emptied, counts_small_objects) {
            if self.ran_code || concern.loss != Loss::SetSequenceBack {
                impact.add_concern(concern);
            }
        }
        let is_new =
            |name: &str| after.relations.values().any(|it| it.name == name && !before.relations.contains_key(&it.oid));
        self.foreseen.retain(|concern| match concern.table {
            Some(oid) => before.relations.contains_key(&oid) || !footprint.relations.contains_key(&oid),
            None => !is_new(&concern.subject),
        });
        Ok(())
    }
}
