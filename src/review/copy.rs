//! Tries a change on an empty temporary copy of a table, and sees whether the server scans or rewrites it.
//!
//! A copy lasts for one trial, so that the locks held stay few. Its layout is kept for the next.

use super::checks::TableChecks;
use super::savepoint::attempt;
use super::schema::{SimulatedTable, TableId};
use super::{LARGE_TABLE_BYTES, ReviewScope, TableWork};
use crate::catalog::review::{self as catalog, Layout};
use crate::db::{Batch, Transaction};
use crate::error::{Error, Result};
use crate::sql::command::{Create, CreateDetails, NewIndex};
use crate::sql::names::{quote_name, quote_text};
use std::collections::HashSet;

const IS_LOCKED: &str = "another session has locked the table.";

/// What holds for the copies of all tables.
pub struct CopySettings {
    pub scope: ReviewScope,
    /// Why no copy can be made, if none can.
    pub obstacle: Option<&'static str>,
    /// The name and the statement of each new schema, type and domain, which a copy may need.
    pub new_types: Vec<(String, String)>,
}

/// What is kept about a table's copy from one trial to the next.
#[derive(Default)]
pub struct CopyState {
    /// Read when a copy is first needed.
    pub layout: Option<Layout>,
    pub checks: TableChecks,
    /// Rewriting the table would have a large one scanned for its foreign key.
    pub bears_on_large_table: bool,
    /// Changes that `layout` does not show yet.
    pending: Vec<CopyChange>,
    /// Another session kept us from reading the layout.
    is_locked: bool,
}

/// Makes trials on copies of one table.
pub struct TableCopy<'c, 's> {
    pub transaction: &'c mut Transaction<'s>,
    pub settings: &'c CopySettings,
    pub id: TableId,
    pub table: &'c mut SimulatedTable,
}

pub enum CopyChange {
    /// A subcommand of ALTER TABLE.
    Alter(String),
    /// The text before ON, and the text after the table's name.
    Index(String, String),
    /// A whole statement about one of the copy's indexes.
    Other(String),
}

pub struct CopyTrial {
    pub work: TableWork,
    pub after: Layout,
}

/// What the server showed, or a sentence on why it could not.
pub type ShownByCopy<T> = std::result::Result<T, String>;

impl TableCopy<'_, '_> {
    pub fn name(&self) -> String {
        format!("pg_temp.{}", quote_name(&self.table.facts.name))
    }

    pub fn is_worth_making(&self) -> bool {
        let SimulatedTable { facts, is_new, copy, .. } = &*self.table;
        !is_new
            && matches!(facts.kind, 'r' | 'p')
            && (self.settings.scope == ReviewScope::Everything
                || facts.bytes > LARGE_TABLE_BYTES
                || copy.bears_on_large_table)
    }

    /// Notes a change whose work is known, for the trials that may follow.
    pub fn remember(&mut self, change: CopyChange) {
        if !self.table.is_new {
            self.table.copy.pending.push(change);
        }
    }

    /// Tries a subcommand of ALTER TABLE. Later trials do not see it as done.
    pub fn try_alter(&mut self, subcommand: &str) -> Result<ShownByCopy<CopyTrial>> {
        self.try_statement("", &format!("ALTER TABLE {} {subcommand}", self.name()))
    }

    /// Whether the server would neither scan nor rewrite the table for this subcommand.
    pub fn takes_no_work(&mut self, subcommand: &str) -> Result<bool> {
        Ok(self.try_alter(subcommand)?.is_ok_and(|trial| trial.work == TableWork::None))
    }

    /// `setup` runs once the copy is there, and its work does not count.
    pub fn try_statement(&mut self, setup: &str, sql: &str) -> Result<ShownByCopy<CopyTrial>> {
        match self.layout()? {
            Ok(layout) => self.run_trial(&layout, setup, sql),
            Err(reason) => Ok(Err(reason)),
        }
    }

    /// The table's layout after the statements so far, without its CHECKs.
    pub fn layout(&mut self) -> Result<ShownByCopy<Layout>> {
        if let Some(reason) = self.settings.obstacle {
            return Ok(Err(reason.to_owned()));
        }
        let mut layout = match self.table.copy.layout.take() {
            Some(layout) => layout,
            None if self.table.copy.is_locked => return Ok(Err(IS_LOCKED.to_owned())),
            None => {
                let mut batch = Batch::default();
                catalog::ask_layout(&mut batch, self.id);
                let Ok(answers) = attempt(self.transaction, batch, false)? else {
                    self.table.copy.is_locked = true;
                    return Ok(Err(IS_LOCKED.to_owned()));
                };
                answers.rows("layout")?.pop().unwrap_or_default()
            }
        };
        self.table.copy.checks.take_from(&mut layout);
        let name = self.name();
        let pending: Vec<String> = self.table.copy.pending.drain(..).map(|change| change.sql(&name)).collect();
        self.catch_up(&mut layout, &pending)?;
        self.table.copy.layout = Some(layout.clone());
        Ok(Ok(layout))
    }

    /// Halves the changes until those that fail on a copy stand alone, and leaves those out.
    fn catch_up(&mut self, layout: &mut Layout, changes: &[String]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        match self.run_trial(layout, "", &changes.join(";"))? {
            Ok(trial) => {
                *layout = trial.after;
                self.table.copy.checks.take_from(layout);
            }
            Err(_) if changes.len() == 1 => {}
            Err(_) => {
                let (first, second) = changes.split_at(changes.len() / 2);
                self.catch_up(layout, first)?;
                self.catch_up(layout, second)?;
            }
        }
        Ok(())
    }

    fn run_trial(&mut self, layout: &Layout, setup: &str, sql: &str) -> Result<ShownByCopy<CopyTrial>> {
        let name = self.name();
        let checks = self.table.copy.checks.concerned_by(sql);
        let tried_checks = checks.iter().map(|check| check.name.clone()).collect();
        let copy = create_copy(&name, &Layout { checks, ..layout.clone() }, false)? + setup;
        let oid = format!("{}::pg_catalog.regclass", quote_text(&name));
        let gauge = format!(
            "SELECT pg_catalog.pg_relation_filenode({oid}) AS gauge, pg_catalog.pg_stat_get_xact_numscans({oid})"
        );
        let mut batch = Batch::default();
        for command in [&self.settings.new_types_for(&format!("{copy};{sql}")), &copy, &gauge, sql, &gauge] {
            batch.command(command);
        }
        catalog::ask_layout_by_name(&mut batch, &name);
        let answers = match attempt(self.transaction, batch, false)? {
            Ok(answers) => answers,
            Err(error) => return Ok(Err(why_it_failed(&error))),
        };
        let work = match &answers.texts("gauge")[..] {
            [file, _, new_file, _] if file != new_file => TableWork::Rewrite,
            [_, scans, _, new_scans] if scans != new_scans => TableWork::Scan,
            _ => TableWork::None,
        };
        let after: Layout = answers.rows("layout")?.pop().unwrap_or_default();
        Ok(Ok(CopyTrial { work, after: Layout { partition_key: layout.partition_key.clone(), tried_checks, ..after } }))
    }
}

impl CopySettings {
    /// The statements so far that create a schema, type or domain which `sql` needs.
    fn new_types_for(&self, sql: &str) -> String {
        let mut needed = String::new();
        let mut text = sql.to_lowercase();
        let mut seen = HashSet::new();
        for (name, creation) in self.new_types.iter().rev() {
            if text.contains(&name.to_lowercase()) && seen.insert(name) {
                needed.insert_str(0, &format!("{creation};"));
                text += &creation.to_lowercase();
            }
        }
        needed
    }
}

impl CopyChange {
    pub fn new_index(create: &Create, index: &NewIndex) -> Self {
        let name = create.name.as_ref().map(|name| quote_name(name.last())).unwrap_or_default();
        Self::Index(format!("{} {name}", index.create), index.definition.clone())
    }

    fn sql(self, copy: &str) -> String {
        match self {
            Self::Alter(action) => format!("ALTER TABLE {copy} {action}"),
            Self::Index(head, tail) => format!("{head} ON {copy} {tail}"),
            Self::Other(sql) => sql,
        }
    }
}

/// A partitioned table is copied as a plain one, which stands for its partitions, unless `keeps_key` is set.
pub fn create_copy(name: &str, layout: &Layout, keeps_key: bool) -> Result<String> {
    let mut columns = Vec::new();
    for column in &layout.columns {
        columns.push(format!("{} {}", quote_name(&column.name), column.type_sql));
    }
    let mut sql = format!("CREATE TEMP TABLE {name} ({})", columns.join(", "));
    if let Some(key) = layout.partition_key.as_ref().filter(|_| keeps_key) {
        sql += &format!(" PARTITION BY {key}");
    }
    let mut actions = Vec::new();
    for constraint in &layout.constraints {
        actions.push(format!("ADD CONSTRAINT {} {}", quote_name(&constraint.name), constraint.sql));
    }
    for check in &layout.checks {
        actions.push(format!("ADD CONSTRAINT {} {}", quote_name(&check.name), check.sql));
    }
    // From PostgreSQL 18, NOT NULL is among the constraints.
    if !layout.constraints.iter().any(|constraint| constraint.sql.starts_with("NOT NULL")) {
        for column in layout.columns.iter().filter(|column| column.not_null) {
            actions.push(format!("ALTER {} SET NOT NULL", quote_name(&column.name)));
        }
    }
    if !actions.is_empty() {
        sql += &format!("; ALTER TABLE {name} {}", actions.join(", "));
    }
    for index in &layout.indexes {
        let create = Create::parse(index)?;
        if let CreateDetails::Index(index) = &create.details {
            sql += &format!("; {}", CopyChange::new_index(&create, index).sql(name));
        }
    }
    Ok(sql + ";")
}

/// Only errors about the statement's form are quoted. Others may hold a value that a function has read.
fn why_it_failed(error: &Error) -> String {
    let code = error.sqlstate().unwrap_or_default();
    if !error.is_raised && ["42", "0A", "2B", "3F", "55"].iter().any(|class| code.starts_with(class)) {
        return format!("on an empty copy it failed with: {}.", error.message);
    }
    format!("on an empty copy it failed with SQLSTATE {code}.")
}
