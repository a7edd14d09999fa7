//! Tries a change on an empty temporary copy of a table, and sees whether the server scans or rewrites it.
//!
//! A copy lasts for one trial, so that the locks held stay few. Its layout is kept for the next.

use super::reviewer::Reviewer;
use super::schema::TableId;
use super::{LARGE_TABLE_BYTES, Scope, Work};
use crate::catalog::review::{self as catalog, Layout};
use crate::db::{Answers, Batch, Transaction};
use crate::error::{Error, Kind, Result};
use crate::sql::lexer::tokenize;
use crate::sql::names::{quote_name, quote_text};
use crate::sql::shape;

const IS_LOCKED: &str = "another session has locked the table.";

#[derive(Clone)]
pub enum Change {
    /// A subcommand of ALTER TABLE.
    Alter(String),
    /// The text before ON, and the text after the table's name.
    Index(String, String),
    /// A whole statement about one of the copy's indexes.
    Other(String),
}

pub struct Trial {
    pub work: Work,
    pub after: Layout,
}

/// The error is why the server could not say.
pub type Tried = std::result::Result<Trial, String>;

impl Reviewer<'_, '_> {
    /// Notes a change whose work is known, for the trials that may follow.
    pub fn remember(&mut self, id: TableId, change: Change) {
        let table = self.schema.table(id);
        if !table.is_new {
            table.pending.push(change);
        }
    }

    /// The work of a subcommand, which later trials will see as done. `guess` stands in if there can be no trial.
    pub fn work_of(&mut self, id: TableId, action: &str, guess: Work) -> Result<Work> {
        if !self.is_worth_copying(id) {
            self.remember(id, Change::Alter(action.to_owned()));
            return Ok(guess);
        }
        match self.try_alter(id, action)? {
            Ok(trial) => {
                self.schema.table(id).layout = Some(trial.after);
                Ok(trial.work)
            }
            Err(reason) => Ok(self.guessed(guess, &reason)),
        }
    }

    pub fn guessed(&mut self, guess: Work, reason: &str) -> Work {
        self.warn(format!("The work is a guess from the text: {reason}"));
        guess
    }

    pub fn is_worth_copying(&mut self, id: TableId) -> bool {
        let table = self.schema.table(id);
        !table.is_new
            && matches!(table.facts.kind, 'r' | 'p')
            && (self.scope == Scope::Everything || table.facts.bytes > LARGE_TABLE_BYTES || table.bears_on_large_table)
    }

    /// Leaves the layout as it was.
    pub fn try_alter(&mut self, id: TableId, action: &str) -> Result<Tried> {
        let sql = format!("ALTER TABLE {} {action}", self.copy_name(id));
        self.try_on_copy(id, "", &sql)
    }

    /// `setup` runs once the copy is there, and its work does not count.
    pub fn try_on_copy(&mut self, id: TableId, setup: &str, sql: &str) -> Result<Tried> {
        let layout = match self.layout(id)? {
            Ok(layout) => layout,
            Err(reason) => return Ok(Err(reason)),
        };
        self.run_trial(id, &layout, setup, sql)
    }

    /// The table's layout after the statements so far.
    pub fn layout(&mut self, id: TableId) -> Result<std::result::Result<Layout, String>> {
        if let Some(reason) = self.why_no_copies {
            return Ok(Err(reason.to_owned()));
        }
        let mut layout = match self.schema.table(id).layout.take() {
            Some(layout) => layout,
            None if self.locked_tables.contains(&id) => return Ok(Err(IS_LOCKED.to_owned())),
            None => {
                let mut batch = Batch::default();
                catalog::ask_layout(&mut batch, id);
                let Ok(answers) = attempt(self.transaction, batch, false)? else {
                    self.locked_tables.insert(id);
                    return Ok(Err(IS_LOCKED.to_owned()));
                };
                answers.rows("layout")?.pop().unwrap_or_default()
            }
        };
        let name = self.copy_name(id);
        let pending: Vec<String> = self.schema.table(id).pending.drain(..).map(|change| change.sql(&name)).collect();
        self.catch_up(id, &mut layout, &pending)?;
        self.schema.table(id).layout = Some(layout.clone());
        Ok(Ok(layout))
    }

    pub fn copy_name(&mut self, id: TableId) -> String {
        format!("pg_temp.{}", quote_name(&self.schema.table(id).facts.name))
    }

    /// Halves the changes until those that fail on a copy stand alone, and leaves those out.
    fn catch_up(&mut self, id: TableId, layout: &mut Layout, changes: &[String]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        match self.run_trial(id, layout, "", &changes.join(";"))? {
            Ok(trial) => *layout = trial.after,
            Err(_) if changes.len() == 1 => {}
            Err(_) => {
                let (first, second) = changes.split_at(changes.len() / 2);
                self.catch_up(id, layout, first)?;
                self.catch_up(id, layout, second)?;
            }
        }
        Ok(())
    }

    fn run_trial(&mut self, id: TableId, layout: &Layout, setup: &str, sql: &str) -> Result<Tried> {
        let name = self.copy_name(id);
        let copy = create_copy(&name, layout, false) + setup;
        let oid = format!("{}::pg_catalog.regclass", quote_text(&name));
        let gauge = format!(
            "SELECT pg_catalog.pg_relation_filenode({oid}) AS gauge, pg_catalog.pg_stat_get_xact_numscans({oid})"
        );
        let mut batch = Batch::default();
        for command in [&self.new_types_for(&format!("{copy};{sql}")), &copy, &gauge, sql, &gauge] {
            batch.command(command);
        }
        catalog::ask_layout_by_name(&mut batch, &name);
        let answers = match attempt(self.transaction, batch, false)? {
            Ok(answers) => answers,
            Err(error) => return Ok(Err(why_it_failed(&error))),
        };
        let work = match &answers.texts("gauge")[..] {
            [file, _, new_file, _] if file != new_file => Work::Rewrite,
            [_, scans, _, new_scans] if scans != new_scans => Work::Scan,
            _ => Work::None,
        };
        let after: Layout = answers.rows("layout")?.pop().unwrap_or_default();
        Ok(Ok(Trial { work, after: Layout { partition_key: layout.partition_key.clone(), ..after } }))
    }

    /// The statements so far that create a schema, type or domain which `sql` needs.
    fn new_types_for(&self, sql: &str) -> String {
        let mut needed = String::new();
        let mut text = sql.to_lowercase();
        for (name, creation) in self.new_types.iter().rev() {
            if text.contains(&name.to_lowercase()) {
                needed.insert_str(0, &format!("{creation};"));
                text += &creation.to_lowercase();
            }
        }
        needed
    }
}

impl Change {
    fn sql(self, copy: &str) -> String {
        match self {
            Self::Alter(action) => format!("ALTER TABLE {copy} {action}"),
            Self::Index(head, tail) => format!("{head} ON {copy} {tail}"),
            Self::Other(sql) => sql,
        }
    }
}

/// A partitioned table is copied as a plain one, which stands for its partitions, unless `keeps_key` is set.
pub fn create_copy(name: &str, layout: &Layout, keeps_key: bool) -> String {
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
        let tokens = tokenize(index).unwrap_or_default();
        let (head, tail) = (shape::before(&tokens, "on"), shape::following(&tokens, "using").unwrap_or_default());
        sql += &format!("; {} ON {name} USING {}", shape::text(index, head), shape::text(index, tail));
    }
    sql + ";"
}

/// Sends the batch inside a savepoint, and takes it back unless it `is_kept`. The inner error is the server's.
pub fn attempt(
    transaction: &mut Transaction,
    batch: Batch,
    is_kept: bool,
) -> Result<std::result::Result<Answers, Error>> {
    const TAKE_BACK: &str = "ROLLBACK TO mcp_review; RELEASE mcp_review";
    let mut whole = Batch::of("SAVEPOINT mcp_review");
    whole.append(batch);
    whole.command(if is_kept { "RELEASE mcp_review" } else { TAKE_BACK });
    match transaction.send(whole) {
        Err(error) if error.sqlstate().is_some() && error.kind != Kind::Connection => {
            // A syntax error stops the whole text, its SAVEPOINT included, so the reviewer keeps one beneath.
            transaction.send(Batch::of("ROLLBACK TO mcp_review_base"))?;
            Ok(Err(error))
        }
        Ok(answers) if is_kept => {
            transaction.send(Batch::of("RELEASE mcp_review_base; SAVEPOINT mcp_review_base"))?;
            Ok(Ok(answers))
        }
        outcome => outcome.map(Ok),
    }
}

/// Only errors about the statement's form are quoted. Others may hold a value that a function has read.
fn why_it_failed(error: &Error) -> String {
    let code = error.sqlstate().unwrap_or_default();
    if !error.is_raised && ["42", "0A", "2B", "3F", "55"].iter().any(|class| code.starts_with(class)) {
        return format!("on an empty copy it failed with: {}.", error.message);
    }
    format!("on an empty copy it failed with SQLSTATE {code}.")
}
