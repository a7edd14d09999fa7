//! Takes a measurement after each step, in the same round trip that prepares the next.

use super::losses;
use crate::catalog::footprint::{self, Footprint, LockedRelation, RowCounts};
use crate::catalog::inventory::{self, Inventory};
use crate::catalog::preview::{Preview, PreviewRequest};
use crate::db::{Batch, ServerFacts, Session, WriteTransaction};
use crate::error::Result;
use crate::order::{Order, ordered};
use crate::sql::command::{Form, Verb};
use crate::write::record::{SequenceValue, TableChange, add_change};
use crate::write::step::Step;
use std::collections::{BTreeSet, HashMap};

/// Deferred triggers can queue more of their kind. Whatever is left after this many rounds fires all at once.
const DEFERRED_ROUNDS: usize = 8;

pub struct Meter {
    is_dry: bool,
    watches_grants: bool,
    /// Each table's counters when the transaction began, and when they were last read.
    at_begin: HashMap<u32, RowCounts>,
    latest: HashMap<u32, RowCounts>,
    latest_files: HashMap<u32, Option<u32>>,
    /// For the next measurement.
    called_users_code: bool,
    /// One for each step that has run.
    pub measurements: Vec<Measurement>,
}

#[derive(Default)]
pub struct Measurement {
    /// Everything up to the end of the step.
    pub footprint: Footprint,
    /// The step's own changes, outside temporary tables.
    pub changes: Vec<TableChange>,
    pub temporary_rows: u64,
    /// The names of the catalogs that the step wrote to.
    pub changed_catalogs: BTreeSet<String>,
    /// Its text calls a function or procedure that is not built in.
    pub called_users_code: bool,
}

impl Meter {
    /// Begins the transaction, and looks up what the first step will meet.
    pub fn begin<'s>(
        session: &'s mut Session,
        steps: &[Step],
        is_dry: bool,
    ) -> Result<(WriteTransaction<'s>, Self, Preview)> {
        let ask_preview = |batch: &mut Batch, version| steps[0].ask_preview(batch, version, is_dry);
        Self::begin_with(session, steps, is_dry, &ask_preview, steps[0].wants_savepoint())
    }

    /// For steps that are measured together. The preview is about none of them.
    pub fn begin_script<'s>(session: &'s mut Session, steps: &[Step]) -> Result<(WriteTransaction<'s>, Self, Preview)> {
        Self::begin_with(session, steps, false, &|batch, version| PreviewRequest::default().ask(batch, version), false)
    }

    fn begin_with<'s>(
        session: &'s mut Session,
        steps: &[Step],
        is_dry: bool,
        ask_preview: &dyn Fn(&mut Batch, u32),
        with_savepoint: bool,
    ) -> Result<(WriteTransaction<'s>, Self, Preview)> {
        let watches_grants = steps.iter().any(may_grant);
        let first = |facts: &ServerFacts| {
            let mut batch = Batch::default();
            ask_preview(&mut batch, facts.version);
            if !facts.counters_start_at_zero() {
                footprint::ask_carried_over(&mut batch);
            }
            inventory::remember(&mut batch, watches_grants);
            batch
        };
        let (transaction, answers) = session.write(&first, with_savepoint)?;
        let at_begin = footprint::carried_over(&answers)?;
        let (latest, latest_files, measurements) = (at_begin.clone(), HashMap::new(), Vec::new());
        let meter =
            Self { is_dry, watches_grants, at_begin, latest, latest_files, called_users_code: false, measurements };
        Ok((transaction, meter, Preview::read(&answers)?))
    }

    /// About a statement that is about to run.
    pub fn note_calls(&mut self, calls_users_code: bool) {
        self.called_users_code |= calls_users_code;
    }

    /// Measures the step that has just run, and looks up what the next will meet.
    pub fn measure(
        &mut self,
        transaction: &mut WriteTransaction,
        next: Option<&Step>,
        keeps_savepoint: bool,
    ) -> Result<Preview> {
        let mut batch = Batch::default();
        Footprint::ask(&mut batch);
        if let Some(next) = next {
            next.ask_preview(&mut batch, transaction.facts().version, self.is_dry);
        }
        let answers = transaction.checkpoint(batch, keeps_savepoint || next.is_some_and(Step::wants_savepoint))?;
        let called_users_code = std::mem::take(&mut self.called_users_code);
        let mut measurement = Measurement { called_users_code, ..Measurement::default() };
        self.add_to(&mut measurement, Footprint::read(&answers)?);
        self.measurements.push(measurement);
        Preview::read(&answers)
    }

    /// Does now what COMMIT would do, and adds it to the last step. Returns whether that changed any rows.
    pub fn fire_deferred(&mut self, transaction: &mut WriteTransaction) -> Result<bool> {
        let Some(mut last) = self.measurements.pop() else { return Ok(false) };
        let rows_before = last.rows();
        for round in 1..=DEFERRED_ROUNDS {
            let deferrable: Vec<_> = last.footprint.relations.values().flat_map(|each| &each.deferrable).collect();
            if deferrable.is_empty() {
                break;
            }
            // Triggers go first, one at a time, so that the constraints stay deferred for what they write.
            let triggers: BTreeSet<&String> = ordered(deferrable.into_iter().flatten());
            let is_final = triggers.is_empty() || round == DEFERRED_ROUNDS;
            let mut batch = Batch::default();
            for name in triggers {
                batch.command(format!("SET CONSTRAINTS {name} IMMEDIATE; SET CONSTRAINTS {name} DEFERRED"));
            }
            if !is_final {
                let rows = last.rows();
                Footprint::ask(&mut batch);
                self.add_to(&mut last, Footprint::read(&transaction.send(std::mem::take(&mut batch))?)?);
                if last.rows() > rows {
                    continue;
                }
            }
            batch.command("SET CONSTRAINTS ALL IMMEDIATE");
            Footprint::ask(&mut batch);
            self.add_to(&mut last, Footprint::read(&transaction.send(batch)?)?);
            break;
        }
        let changed_rows = last.rows() > rows_before;
        self.measurements.push(last);
        Ok(changed_rows)
    }

    /// Takes back a step that failed part of the way. The counters keep its rows, so they are read afresh.
    pub fn discard_step(&mut self, transaction: &mut WriteTransaction) -> Result<()> {
        let mut batch = Batch::default();
        footprint::ask_carried_over(&mut batch);
        self.latest = footprint::carried_over(&transaction.back_to_checkpoint(batch)?)?;
        Ok(())
    }

    /// Building an index writes the table's row count into pg_class in place, where no rollback reaches it. A
    /// RESET that changes nothing gives each changed table a new row there, which the rollback does take away.
    pub fn shield_statistics(&mut self, transaction: &mut WriteTransaction) -> Result<()> {
        let Some(last) = self.measurements.last_mut() else { return Ok(()) };
        let mut batch = Batch::default();
        for table in last.footprint.relations.values() {
            let has_changed = self.at_begin.get(&table.oid).copied().unwrap_or_default() != table.counts;
            if table.kind == Some('r') && table.owned && has_changed {
                // Pending trigger events would refuse the ALTER, and the index too.
                batch.command(format!("ALTER TABLE ONLY {} RESET (mcp_no_such_option)", table.name));
            }
        }
        Footprint::ask(&mut batch);
        // The locks that this takes are not the statement's, so they count as held before it.
        last.footprint = Footprint::read(&transaction.send(batch)?)?;
        Ok(())
    }

    /// The catalog before and after, if the call has changed it.
    pub fn inventories(
        &self,
        transaction: &mut WriteTransaction,
        tracks_counts: bool,
    ) -> Result<Option<[Inventory; 2]>> {
        if tracks_counts && self.measurements.iter().all(|step| !step.changed_structure()) {
            return Ok(None);
        }
        inventory::before_and_after(transaction, self.watches_grants && self.may_have_granted(tracks_counts)).map(Some)
    }

    /// The rows changed so far.
    pub fn changes(&self) -> Vec<TableChange> {
        let mut changes = Vec::new();
        for change in self.measurements.iter().flat_map(|step| &step.changes) {
            add_change(&mut changes, change.clone());
        }
        changes
    }

    /// The lasting tables, foreign ones included, on which we hold a writer's lock.
    pub fn written_tables(&self) -> impl Iterator<Item = &LockedRelation> {
        self.locked().filter(|table| {
            matches!(table.kind, Some('r' | 'f'))
                && !table.temporary
                && table.modes.iter().any(|mode| mode == "RowExclusiveLock")
        })
    }

    pub fn changed_lasting_structure(&self, [before, after]: &[Inventory; 2], tracks_counts: bool) -> bool {
        let catalogs: Vec<&str> =
            self.measurements.iter().flat_map(|step| &step.changed_catalogs).map(String::as_str).collect();
        let saw_scratch = self.locked().any(|relation| relation.kind.is_none());
        let has_news = tracks_counts || !before.relations.is_empty() || !after.relations.is_empty();
        has_news && losses::changes_lasting_structure(before, after, &catalogs, saw_scratch)
    }

    /// Marks the changes to tables that the transaction has created, even if it dropped them again.
    pub fn mark_expendable(&self, changes: &mut [TableChange], [before, after]: &[Inventory; 2]) {
        let is_gone = |oid: &u32| {
            let last = self.measurements.last();
            last.and_then(|last| last.footprint.relations.get(oid)).is_some_and(|it| it.kind.is_none())
        };
        for change in changes.iter_mut().filter(|change| !before.relations.contains_key(&change.oid)) {
            change.is_expendable |= after.relations.contains_key(&change.oid) || is_gone(&change.oid);
        }
    }

    fn locked(&self) -> impl Iterator<Item = &LockedRelation> {
        self.measurements.last().into_iter().flat_map(|last| last.footprint.relations.values())
    }

    fn may_have_granted(&self, tracks_counts: bool) -> bool {
        let holds_privileges = ["pg_class", "pg_attribute", "pg_proc", "pg_namespace", "pg_default_acl"];
        let mut changed = self.measurements.iter().flat_map(|step| &step.changed_catalogs);
        !tracks_counts || changed.any(|name| holds_privileges.contains(&name.as_str()))
    }

    fn add_to(&mut self, measurement: &mut Measurement, footprint: Footprint) {
        for relation in footprint.relations.values().filter(|relation| relation.kind.is_some()) {
            let rows = self.advance_table(relation);
            if relation.temporary {
                measurement.temporary_rows += rows.total();
                continue;
            }
            let (table, is_expendable) = (relation.root_name.clone(), relation.kind == Some('m'));
            add_change(&mut measurement.changes, TableChange { oid: relation.root, table, rows, is_expendable });
        }
        measurement.changes.order_by_key(|change| change.oid);
        for catalog in &footprint.catalogs {
            let earlier = self.latest.insert(catalog.oid, catalog.counts).unwrap_or_default();
            if catalog.counts.since(earlier).total() > 0 {
                measurement.changed_catalogs.insert(catalog.name.clone());
            }
        }
        measurement.footprint = footprint;
    }

    /// The rows changed since the table was last read.
    fn advance_table(&mut self, table: &LockedRelation) -> RowCounts {
        let earlier = self.latest.insert(table.oid, table.counts).unwrap_or_default();
        let has_new_file = self.latest_files.insert(table.oid, table.file).is_some_and(|file| file != table.file);
        // TRUNCATE sets the transaction's counters back.
        if has_new_file && earlier.since(table.counts).total() > 0 {
            return table.counts.since(self.at_begin.get(&table.oid).copied().unwrap_or_default());
        }
        table.counts.since(earlier)
    }

    /// The sequences that the transaction has used, with their values. For just before its rollback.
    pub fn used_sequences(transaction: &mut WriteTransaction) -> Result<Vec<SequenceValue>> {
        let mut batch = Batch::default();
        footprint::ask_used_sequences(&mut batch);
        let used = footprint::used_sequences(&transaction.back_to_checkpoint(batch)?)?;
        let mut batch = Batch::default();
        for sequence in used.iter().filter(|sequence| sequence.readable) {
            batch.command(format!("SELECT last_value FROM {}", sequence.name));
        }
        let values = if used.is_empty() { Vec::new() } else { transaction.send(batch)?.texts("last_value") };
        let mut values = values.iter();
        let mut sequences = Vec::new();
        for sequence in used {
            let last_value = if sequence.readable { values.next().and_then(|text| text.parse().ok()) } else { None };
            sequences.push(SequenceValue { name: sequence.name, last_value });
        }
        Ok(sequences)
    }
}

impl Measurement {
    pub fn rows(&self) -> u64 {
        self.changes.iter().map(|change| change.rows.total()).sum()
    }

    pub fn changed_structure(&self) -> bool {
        self.changed_catalogs.iter().any(|name| !name.starts_with("pg_largeobject"))
    }

    pub fn changed_large_objects(&self) -> bool {
        self.changed_catalogs.iter().any(|name| name.starts_with("pg_largeobject"))
    }
}

/// Finding a grant walks the catalog, which other DDL is spared.
fn may_grant(step: &Step) -> bool {
    step.command().is_some_and(|command| {
        command.form == Form::Procedure
            || matches!(command.verb, Verb::Grant | Verb::Select)
            || command.dangers.iter().any(|danger| matches!(danger, crate::sql::command::Danger::GrantToPublic))
    })
}
