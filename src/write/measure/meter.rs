//! Takes measurements in the course of a transaction, each in the round trip that prepares what follows.

use super::effects::{self, OwnRows};
use crate::catalog::footprint::{self, Circumstances, Footprint, LockedRelation, RowCounts};
use crate::catalog::inventory::Inventory;
use crate::catalog::preview::Preview;
use crate::db::{Answers, Batch, ServerFacts, Session, WriteTransaction};
use crate::error::Result;
use crate::sql::command::{Command, Form, Verb};
use crate::sql::script::StorageEffect;
use crate::write::record::{SequenceValue, TableChange, add_change};
use crate::write::request::Step;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Deferred triggers can queue more of their kind. Any that go on for longer are asked about.
const DEFERRED_ROUNDS: usize = 8;
const MAX_STRETCHES: usize = 32;

static NO_FOOTPRINT: Footprint = Footprint { relations: BTreeMap::new(), catalogs: Vec::new() };

#[derive(Default)]
pub struct Meter {
    may_grant: bool,
    /// `track_counts` is on.
    pub tracks_counts: bool,
    /// Each table's counters when the transaction began, and when they were last read.
    at_begin: HashMap<u32, RowCounts>,
    latest: HashMap<u32, RowCounts>,
    latest_files: HashMap<u32, Option<u32>>,
    /// The statements since the last measurement.
    stretch: Stretch,
    ended_stretches: usize,
    has_unshielded_rows: bool,
    /// A step was a block, called a function that may write, or changed rows inside a WITH clause.
    ran_code: bool,
    pub measurements: Vec<Measurement>,
    pub rows_by_catalog: BTreeMap<String, RowCounts>,
    /// The counts in the command tags, by the table's name without its schema.
    pub tags: BTreeMap<String, RowCounts>,
    /// Read with the last measurement.
    pub circumstances: Option<Circumstances>,
    /// No deferred trigger is known to be left for COMMIT.
    pub has_settled: bool,
}

#[derive(Default)]
struct Stretch {
    storage: StorageEffect,
    /// The statement that may both rewrite and empty, which is alone of its kind in the stretch.
    block: Option<Command>,
    called_users_code: bool,
}

#[derive(Default)]
pub struct Measurement {
    /// Everything up to the end of the stretch.
    pub footprint: Footprint,
    /// The stretch's own changes, outside temporary tables.
    pub changes: Vec<TableChange>,
    pub temporary_rows: u64,
    /// Its one statement, or else one that does to tables' files what its statements may have done.
    pub command: Command,
    pub own: Option<OwnRows>,
    /// Its text calls a function or procedure that is not built in.
    pub called_users_code: bool,
}

impl Meter {
    /// Begins the transaction of these steps. The lookups of `ask` share its round trip.
    pub fn begin<'s>(
        session: &'s mut Session,
        steps: &[Step],
        ask: &dyn Fn(&mut Batch, u32),
        with_savepoint: bool,
    ) -> Result<(WriteTransaction<'s>, Self, Answers)> {
        let may_grant = steps.is_empty() || steps.iter().any(|step| may_grant(step.command()));
        let first = |facts: &ServerFacts| {
            let mut batch = Batch::default();
            ask(&mut batch, facts.version);
            if !facts.counters_start_at_zero() {
                footprint::ask_carried_over(&mut batch);
            }
            Inventory::remember(&mut batch, may_grant);
            batch
        };
        let (transaction, answers) = session.write(&first, with_savepoint)?;
        let at_begin = footprint::carried_over(&answers)?;
        let meter = Self { may_grant, latest: at_begin.clone(), at_begin, has_settled: true, ..Self::default() };
        Ok((transaction, meter, answers))
    }

    /// Ends the stretch if the statement does not fit into it. `shields` is for a dry run that builds an index.
    pub fn before_statement(
        &mut self,
        transaction: &mut WriteTransaction,
        storage: StorageEffect,
        command: &Command,
        shields: bool,
    ) -> Result<()> {
        let so_far = self.stretch.storage;
        let both_touch = so_far != StorageEffect::Untouched && storage != StorageEffect::Untouched;
        let is_unlike = both_touch && (storage != so_far || storage == StorageEffect::MayDoEither);
        // Each measurement takes longer than the last, so a long script's rest is measured as one piece of unknown code.
        if is_unlike && self.ended_stretches >= MAX_STRETCHES && !shields {
            (self.stretch.storage, self.stretch.block) = (StorageEffect::MayEmpty, None);
            self.has_unshielded_rows = true;
            return Ok(());
        }
        if is_unlike || (shields && !matches!(so_far, StorageEffect::Untouched | StorageEffect::MayRewrite)) {
            self.ended_stretches += 1;
            self.measure(transaction, Batch::default(), false, None)?;
        }
        if shields && std::mem::take(&mut self.has_unshielded_rows) {
            self.shield_statistics(transaction)?;
        }
        if storage != StorageEffect::Untouched {
            self.has_unshielded_rows |= storage != StorageEffect::MayRewrite;
            (self.stretch.storage, self.stretch.block) =
                (storage, (storage == StorageEffect::MayDoEither).then(|| command.clone()));
        }
        Ok(())
    }

    /// `count` is the one in the step's command tag.
    pub fn note_ran(&mut self, step: &Step, preview: &Preview, count: u64) {
        let command = step.command();
        self.stretch.called_users_code |= preview.calls_users_code();
        self.ran_code |= command.form == Form::Procedure || preview.calls_volatile || step.has_nested_changes();
        if let Some(table) = command.counted_table() {
            let rows = self.tags.entry(table.last().to_owned()).or_default();
            *match command.verb {
                Verb::Insert | Verb::Copy => &mut rows.inserted,
                Verb::Update => &mut rows.updated,
                // The worst that a MERGE can have done.
                _ => &mut rows.deleted,
            } += count;
        }
    }

    /// Measures the stretch that has just run, and sends `then`. `only` is its statement, if it has but one.
    pub fn measure(
        &mut self,
        transaction: &mut WriteTransaction,
        then: Batch,
        with_savepoint: bool,
        only: Option<&Command>,
    ) -> Result<Answers> {
        let mut batch = Batch::default();
        Footprint::ask(&mut batch);
        batch.append(then);
        let answers = transaction.checkpoint(batch, with_savepoint)?;
        let Stretch { storage, block, called_users_code } = std::mem::take(&mut self.stretch);
        let any_code = || Command { form: Form::Procedure, dynamic_sql: true, ..Command::default() };
        let command =
            only.cloned().or(block).or((storage == StorageEffect::MayEmpty).then(any_code)).unwrap_or_default();
        let mut measurement = Measurement { called_users_code, command, ..Measurement::default() };
        self.add_to(&mut measurement, Footprint::read(&answers)?);
        self.measurements.push(measurement);
        Ok(answers)
    }

    /// Says which rows of the last measurement are its statement's own.
    pub fn note_own_rows(&mut self, own: Option<OwnRows>) -> &Measurement {
        let last = self.measurements.last_mut().expect("the step was just measured");
        last.own = own
            .map(|own| OwnRows { root: last.footprint.relations.get(&own.root).map_or(own.root, |it| it.root), ..own });
        if let Some(own) = last.own {
            effects::count_moves_as_updates(&mut last.changes, own);
        }
        last
    }

    /// Does now what COMMIT would do, and adds it to the last measurement. Returns whether that changed any rows.
    pub fn fire_deferred(&mut self, transaction: &mut WriteTransaction) -> Result<bool> {
        let Some(mut last) = self.measurements.pop() else { return Ok(false) };
        let rows_before = last.rows();
        let (mut round, mut is_final) = (0, false);
        loop {
            let deferrable: BTreeSet<&String> =
                last.footprint.relations.values().flat_map(|it| &it.deferrable).collect();
            if deferrable.is_empty() {
                break;
            }
            // Triggers go first, one at a time, so that the constraints stay deferred for what they write.
            let (mut batch, mut has_triggers) = (Batch::default(), false);
            for name in deferrable.into_iter().filter(|name| !name.is_empty()) {
                batch.command(format!("SET CONSTRAINTS {name} IMMEDIATE; SET CONSTRAINTS {name} DEFERRED"));
                has_triggers = true;
            }
            is_final |= !has_triggers || round == DEFERRED_ROUNDS;
            if is_final {
                batch.command("SET CONSTRAINTS ALL IMMEDIATE");
            }
            Footprint::ask(&mut batch);
            let rows = last.rows() + last.temporary_rows;
            self.add_to(&mut last, Footprint::read(&transaction.checkpoint(batch, true)?)?);
            // Only a changed row can queue a trigger.
            self.has_settled = last.rows() + last.temporary_rows == rows;
            if is_final {
                break;
            }
            (round, is_final) = (round + 1, self.has_settled);
        }
        let changed_rows = last.rows() > rows_before;
        self.measurements.push(last);
        Ok(changed_rows)
    }

    /// Building an index writes the table's row count into pg_class in place, where no rollback reaches it. A
    /// RESET that changes nothing gives each changed table a new row there, which the rollback does take away.
    fn shield_statistics(&mut self, transaction: &mut WriteTransaction) -> Result<()> {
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

    /// The catalog before and after, if the call has changed it. `snapshot` is that of the description of its past.
    pub fn inventory(&self, transaction: &mut WriteTransaction, snapshot: &str) -> Result<Option<Inventory>> {
        // Large objects are in the catalog too, but are no structure.
        if self.tracks_counts && self.rows_by_catalog.keys().all(|name| name.starts_with("pg_largeobject")) {
            return Ok(None);
        }
        Inventory::read(transaction, self.may_grant, snapshot).map(Some)
    }

    /// As of the last measurement.
    pub fn footprint(&self) -> &Footprint {
        self.measurements.last().map_or(&NO_FOOTPRINT, |last| &last.footprint)
    }

    /// The rows changed so far. They are read from the last measurement alone, so that they do not depend on how many
    /// were taken. What a table had before it was emptied or dropped no longer counts.
    pub fn changes(&self) -> Vec<TableChange> {
        let mut changes = Vec::new();
        for (table, rows) in self.changed_tables() {
            add_change(&mut changes, TableChange::of(table, rows));
        }
        changes.sort_by_key(|change| change.oid);
        changes
    }

    /// The lasting tables that store changed rows: a partition, and not its parent.
    pub fn changed_tables(&self) -> impl Iterator<Item = (&LockedRelation, RowCounts)> {
        let lasting = self.footprint().relations.values().filter(|table| table.kind.is_some() && !table.temporary);
        lasting.map(|table| (table, self.rows_in(table))).filter(|(_, rows)| rows.total() > 0)
    }

    pub fn rows_in(&self, table: &LockedRelation) -> RowCounts {
        table.counts.since(self.at_begin.get(&table.oid).copied().unwrap_or_default())
    }

    /// The lasting tables, foreign ones included, on which we hold a writer's lock.
    pub fn written_tables(&self) -> impl Iterator<Item = &LockedRelation> {
        let is_written = |table: &&LockedRelation| {
            matches!(table.kind, Some('r' | 'f')) && !table.temporary && table.is_locked("RowExclusiveLock")
        };
        self.footprint().relations.values().filter(is_written)
    }

    /// Whether a trigger or rule may have fired.
    pub fn may_have_fired(&self) -> bool {
        let has_hooks = |table: &LockedRelation| table.has_triggers || (table.has_rules && table.kind != Some('m'));
        self.footprint().relations.values().any(|table| has_hooks(table) && table.is_locked("RowExclusiveLock"))
    }

    /// Whether anything but plain statements and their foreign keys may have changed rows.
    pub fn has_run_code(&self) -> bool {
        self.ran_code || self.may_have_fired()
    }

    pub fn changed_large_values(&self, table: &LockedRelation) -> bool {
        let earlier = self.at_begin.get(&table.toast).copied().unwrap_or_default();
        table.toast_changes != earlier.inserted + earlier.deleted
    }

    fn add_to(&mut self, measurement: &mut Measurement, footprint: Footprint) {
        for relation in footprint.relations.values().filter(|relation| relation.kind.is_some()) {
            let rows = self.advance_table(relation);
            if relation.temporary {
                measurement.temporary_rows += rows.total();
                continue;
            }
            add_change(&mut measurement.changes, TableChange::of(relation, rows));
        }
        measurement.changes.sort_by_key(|change| change.oid);
        for catalog in &footprint.catalogs {
            let earlier = self.latest.insert(catalog.oid, catalog.counts).unwrap_or_default();
            if catalog.counts.since(earlier).total() > 0 {
                self.rows_by_catalog.entry(catalog.name.clone()).or_default().add(catalog.counts.since(earlier));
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
            return self.rows_in(table);
        }
        table.counts.since(earlier)
    }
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

impl Measurement {
    pub fn rows(&self) -> u64 {
        self.changes.iter().map(|change| change.rows.total()).sum()
    }
}

/// Finding a grant walks the catalog, which other DDL is spared.
fn may_grant(command: &Command) -> bool {
    let only_alters =
        matches!(command.verb, Verb::Alter | Verb::AlterSequence | Verb::Drop | Verb::Truncate | Verb::Set);
    let only_creates =
        command.verb == Verb::Create && !["CREATE SCHEMA", "CREATE EXTENSION"].contains(&command.tag.as_str());
    !(only_alters || only_creates || command.tag.starts_with("COMMENT"))
}
