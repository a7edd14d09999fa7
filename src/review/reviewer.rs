//! The state of a review, and the few things that its rules can do with it: find a table, lock it, or try a change.

use super::copy::{CopyChange, CopySettings, TableCopy};
use super::findings::StatementFindings;
use super::savepoint::{SET_BASE, attempt};
use super::schema::{NamedObject, SimulatedForeignKey, SimulatedSchema, TableId};
use super::{Blocks, LARGE_TABLE_BYTES, LockMode, ReviewScope, TableUse, TableWork};
use crate::catalog::mentions::functions_mentioning;
use crate::catalog::review::{self as catalog, ColumnDependent, FoundTable, TableFacts};
use crate::db::{Batch, Transaction, at_most};
use crate::error::Result;
use crate::sql::command::Name;
use std::collections::HashSet;

const SHOWN_NAMES: usize = 5;

pub struct Reviewer<'r, 's> {
    transaction: &'r mut Transaction<'s>,
    pub schema: SimulatedSchema,
    copies: CopySettings,
    /// The functions that the statements replace or drop, whose present text does not matter.
    replaced_functions: HashSet<String>,
    /// About the statement in hand.
    pub findings: StatementFindings,
}

impl<'r, 's> Reviewer<'r, 's> {
    pub fn begin(
        transaction: &'r mut Transaction<'s>,
        scope: ReviewScope,
        replaced_functions: HashSet<String>,
    ) -> Result<Self> {
        let found = catalog::surroundings(transaction)?;
        let mut batch = Batch::of("SET LOCAL client_min_messages = error");
        batch.command(at_most("lock_timeout", "200ms"));
        // The planner overrates the catalog queries about many tables, and compiling them would take the most time.
        if transaction.facts().version >= 110000 {
            batch.command("SET LOCAL jit = off");
        }
        // This turns off the event triggers that are enabled in the usual way.
        let silenced = if found.is_superuser { 'O' } else { 'R' };
        if found.is_superuser {
            batch.command("SET LOCAL session_replication_role = replica");
        }
        batch.command(SET_BASE);
        transaction.send(batch)?;
        let obstacle = if !found.may_copy {
            Some("this role lacks the TEMP privilege, which an empty copy needs.")
        } else if !found.counts_scans {
            Some("track_counts is off.")
        } else if found.writing_event_triggers.iter().any(|enabled| *enabled != silenced) {
            Some("making an empty copy would fire an event trigger that writes.")
        } else {
            None
        };
        let mut schema = SimulatedSchema::new(found.role);
        schema.read_search_path(transaction)?;
        let copies = CopySettings { scope, obstacle, new_types: Vec::new() };
        Ok(Self { transaction, schema, copies, replaced_functions, findings: StatementFindings::default() })
    }

    pub fn version(&self) -> u32 {
        self.transaction.facts().version
    }

    /// A table or index, with its schema. One that is missing is reported, unless the statement allows for that.
    pub fn object(&mut self, name: &Name, may_be_missing: bool) -> Result<Option<(String, NamedObject)>> {
        let found = self.schema.find(self.transaction, name)?;
        if found.is_none() && !may_be_missing {
            self.findings.cannot_judge(format!("{} was not found.", name.sql()));
        }
        Ok(found)
    }

    pub fn table(&mut self, name: &Name, may_be_missing: bool) -> Result<Option<TableId>> {
        Ok(match self.object(name, may_be_missing)? {
            Some((_, NamedObject::Table(id))) => Some(id),
            _ => None,
        })
    }

    pub fn read_ahead(&mut self, names: HashSet<String>) -> Result<()> {
        self.schema.read_ahead(self.transaction, names)
    }

    pub fn with_ancestors(&mut self, id: TableId) -> Result<Vec<TableId>> {
        self.schema.with_ancestors(self.transaction, id)
    }

    /// For a command that names no table: the large ones among those that it `reaches`, from the largest down.
    pub fn large_tables(&mut self, reaches: impl Fn(&TableFacts) -> bool) -> Result<Vec<TableId>> {
        let mut tables = catalog::stored_tables(self.transaction)?;
        self.schema.load_all(self.transaction, &tables)?;
        tables.retain(|id| {
            let table = self.schema.table(*id);
            !table.is_dropped && table.facts.bytes > LARGE_TABLE_BYTES && reaches(&table.facts)
        });
        tables.sort_by_key(|id| std::cmp::Reverse(self.schema.table(*id).facts.bytes));
        Ok(tables)
    }

    /// The tables that were created OF this type.
    pub fn typed_tables(&mut self, type_name: &Name) -> Result<Vec<TableId>> {
        let mut batch = Batch::default();
        catalog::ask_typed_tables(&mut batch, type_name.sql());
        let found: Vec<FoundTable> = attempt(self.transaction, batch, false)?.unwrap_or_default().rows("typed")?;
        let mut tables: Vec<TableId> = found.iter().map(|table| table.oid).collect();
        self.schema.load_all(self.transaction, &tables)?;
        tables.retain(|id| !self.schema.table(*id).is_dropped);
        Ok(tables)
    }

    /// Takes back the safer forms if an extension manages one of the tables, since it may refuse them.
    pub fn withhold_unsupported_forms(&mut self) {
        let mut tables = self.findings.uses.iter().map(|(id, _)| *id);
        let extension = tables.find_map(|id| self.schema.table(id).facts.managed_by.clone());
        if let Some(extension) = extension.filter(|_| !self.findings.safer.is_empty()) {
            self.findings.safer.clear();
            self.findings.warn(format!("No safer form is given, since {extension} has its own rules for this table."));
        }
    }

    /// Notes that the statement takes this lock on the table, and does this work on it.
    pub fn lock(&mut self, id: TableId, lock: LockMode, work: TableWork) -> Result<&mut TableUse> {
        self.schema.load(self.transaction, id)?;
        let table = self.schema.shown_name(id);
        let facts = &self.schema.table(id).facts;
        let uses = &mut self.findings.uses;
        let index = uses.iter().position(|(known, _)| *known == id).unwrap_or(uses.len());
        if index == uses.len() {
            let (bytes, partitions) = (facts.bytes, facts.partitions.len());
            uses.push((
                id,
                TableUse { table, bytes, partitions, lock, blocks: Blocks::Nothing, work: TableWork::None },
            ));
        }
        let each = &mut uses[index].1;
        each.lock = each.lock.max(lock);
        // Nobody writes to a materialized view, and views and foreign tables hold no rows.
        if facts.kind != 'm' || lock == LockMode::AccessExclusive {
            each.blocks = each.blocks.max(lock.blocks());
        }
        if !matches!(facts.kind, 'v' | 'f') {
            each.work = each.work.max(work);
        }
        Ok(each)
    }

    /// The same for tables that are given by name. Returns those that were found.
    pub fn lock_each<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n Name>,
        lock: LockMode,
        work: TableWork,
    ) -> Result<Vec<TableId>> {
        let mut tables = Vec::new();
        for name in names {
            if let Some(id) = self.table(name, false)? {
                self.lock(id, lock, work)?;
                tables.push(id);
            }
        }
        Ok(tables)
    }

    /// Drops the keys of a table that `other_end` picks. A key has triggers on both its tables, so both are locked.
    pub fn drop_foreign_keys(
        &mut self,
        id: TableId,
        other_end: impl Fn(&SimulatedForeignKey) -> Option<TableId>,
    ) -> Result<()> {
        let others: Vec<TableId> = self.schema.foreign_keys.iter().filter_map(&other_end).collect();
        self.schema.foreign_keys.retain(|key| other_end(key).is_none());
        for other in others.into_iter().filter(|other| *other != id) {
            self.lock(other, LockMode::TO_DROP_KEY, TableWork::None)?;
        }
        Ok(())
    }

    pub fn copy(&mut self, id: TableId) -> TableCopy<'_, 's> {
        TableCopy { transaction: self.transaction, settings: &self.copies, id, table: self.schema.table(id) }
    }

    /// The work of a subcommand, which later trials will see as done. `guess` stands in if there can be no trial.
    pub fn work_of(&mut self, id: TableId, subcommand: &str, guess: TableWork) -> Result<TableWork> {
        let mut copy = self.copy(id);
        if !copy.is_worth_making() {
            copy.remember(CopyChange::Alter(subcommand.to_owned()));
            return Ok(guess);
        }
        match copy.try_alter(subcommand)? {
            Ok(trial) => {
                copy.table.copy.layout = Some(trial.after);
                Ok(trial.work)
            }
            Err(reason) => Ok(self.findings.guess(guess, &reason)),
        }
    }

    /// Keeps the statement that creates a schema, type or domain, for the copies that will need it.
    pub fn remember_type(&mut self, name: &str, creation: &str) {
        self.copies.new_types.push((name.to_owned(), creation.to_owned()));
    }

    /// For a table or column that is about to lose its name.
    pub fn warn_of_mentions(&mut self, id: TableId, column: Option<&str>) -> Result<()> {
        let table = self.schema.table(id);
        if table.is_new || self.copies.scope != ReviewScope::Everything {
            return Ok(());
        }
        let name = table.facts.name.clone();
        let mut functions = functions_mentioning(self.transaction, id, &name, column)?;
        functions.retain(|function| !self.replaced_functions.contains(&function.name));
        if let Some(shown) = short_list(functions.into_iter().map(|function| function.signature).collect()) {
            self.findings.warn(format!("May break functions that mention {}: {shown}.", column.unwrap_or(&name)));
        }
        Ok(())
    }

    /// For a column whose type is about to change. A copy has no views, triggers or policies, so no trial shows this.
    pub fn warn_of_dependents(&mut self, id: TableId, column: &str) -> Result<()> {
        let is_wanted = !self.schema.table(id).is_new && self.copies.scope == ReviewScope::Everything;
        let Some(name) = self.schema.dropped.catalog_name(id, column).filter(|_| is_wanted) else { return Ok(()) };
        let mut batch = Batch::default();
        catalog::ask_dependents(&mut batch, id, &name);
        let mut found: Vec<ColumnDependent> =
            attempt(self.transaction, batch, false)?.unwrap_or_default().rows("dependents")?;
        found.retain(|dependent| !dependent.needs.iter().any(|object| self.schema.is_dropped(object)));
        if let Some(shown) = short_list(found.into_iter().map(|dependent| dependent.label).collect()) {
            self.findings.warn(format!("It fails unless what depends on {column} is dropped first: {shown}."));
        }
        Ok(())
    }

    /// Runs a statement that only changes a setting.
    pub fn apply_setting(&mut self, sql: &str) -> Result<()> {
        if let Err(error) = attempt(self.transaction, Batch::of(sql), true)? {
            self.findings.cannot_judge(format!("It failed: {}.", error.message));
        }
        self.schema.read_search_path(self.transaction)
    }
}

/// None if there are no names.
fn short_list(mut names: Vec<String>) -> Option<String> {
    if names.len() > SHOWN_NAMES {
        let more = names.split_off(SHOWN_NAMES).len();
        names.push(format!("{more} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
