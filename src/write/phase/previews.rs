//! What the catalog says about the steps that are about to run. Steps that are alike share one look.

use crate::catalog::preview::{Preview, PreviewRequest};
use crate::catalog::script as catalog;
use crate::db::Transaction;
use crate::error::Result;
use crate::sql::command::{Command, Danger, Form, Name, Verb};
use crate::sql::script::{ScriptEntry, StorageEffect};
use crate::write::observe::is_searched_whole;
use crate::write::request::{Step, WriteRequest};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Work on a smaller table is cheap enough to run first and ask afterwards, when all its effects are known.
pub const LARGE_TABLE_BYTES: u64 = 10 << 20;

#[derive(Default)]
pub struct Previews {
    known: HashMap<PreviewRequest, Rc<Preview>>,
    /// Every change of rows needs its table described: for its result, or for an undo.
    describes_all: bool,
    /// The outlines of statements that have been searched for secrets. They hold until the structure changes.
    searched: HashSet<u64>,
    large_tables: Option<HashSet<String>>,
    /// Of the names that a script alters, those that a table had at its start. None once names may have moved about.
    old_tables: Option<HashSet<String>>,
}

impl Previews {
    pub fn new(request: &WriteRequest) -> Self {
        let describes_all = !request.is_script() || request.commands().all(|command| !command.changes_structure);
        Self { describes_all, ..Self::default() }
    }

    pub fn request_for(&self, request: &WriteRequest, index: usize) -> PreviewRequest {
        let (step, entry) = (&request.steps[index], &request.script.entries[index]);
        let (command, mut wanted) = (step.command(), PreviewRequest::default());
        // Other DDL only names its functions.
        let may_call =
            command.verb == Verb::Alter || entry.transfer_outline.is_some() || entry.storage == StorageEffect::MayEmpty;
        if command.form != Form::Utility || may_call {
            wanted.functions.clone_from(&command.functions);
        }
        let is_import = command.verb == Verb::Copy && !request.is_script();
        if (command.change.is_some() || is_import || step.has_nested_changes())
            && (self.describes_all || may_change_many(command))
        {
            wanted.targets = command.targets.iter().map(Name::sql).collect();
            wanted.looks_under_views = request.is_dry;
        }
        wanted
    }

    pub fn remember(&mut self, wanted: PreviewRequest, preview: Preview) {
        self.known.insert(wanted, Rc::new(preview));
    }

    pub fn get(&mut self, transaction: &mut Transaction, wanted: PreviewRequest) -> Result<Rc<Preview>> {
        if wanted == PreviewRequest::default() {
            return Ok(Rc::default());
        }
        if !self.known.contains_key(&wanted) {
            self.remember(wanted.clone(), wanted.send(transaction)?);
        }
        Ok(self.known[&wanted].clone())
    }

    /// Forgets what the step may have made untrue.
    pub fn note_ran(&mut self, step: &Step, entry: &ScriptEntry, preview: &Preview) {
        let command = step.command();
        let runs_code = command.form == Form::Procedure || preview.calls_volatile;
        let is_about_code =
            |text: &str| ["FUNCTION", "PROCEDURE", "ROUTINE", "EXTENSION"].iter().any(|it| text.contains(it));
        let defines_code = match command.verb {
            Verb::Do => command.dynamic_sql || is_about_code(&step.sql.to_ascii_uppercase()),
            verb => verb == Verb::Call || is_about_code(&command.tag),
        };
        let moves_names =
            command.form == Form::Utility || command.changes_structure || !step.statement.settings.is_empty();
        let defines_code = defines_code || preview.calls_volatile;
        self.known.retain(|wanted, preview| {
            // An old description of a small table does no harm, since nothing is added to its statements.
            let is_used = !preview.tables.iter().all(|table| is_searched_whole(table) && !table.row_security);
            let has_old_functions = !wanted.functions.is_empty() && defines_code;
            !(has_old_functions || (!wanted.targets.is_empty() && (moves_names || (runs_code && is_used))))
        });
        if runs_code || moves_names || !command.creates.is_empty() {
            self.searched.clear();
        }
        self.old_tables.take_if(|_| entry.renames);
    }

    /// Whether no statement of this outline has been searched for secrets yet.
    pub fn is_new_transfer(&mut self, entry: &ScriptEntry) -> bool {
        entry.transfer_outline.is_some_and(|outline| self.searched.insert(outline))
    }

    /// Whether the first of `rest`, the steps that have not run, names a large table.
    pub fn names_large_table(&mut self, transaction: &mut Transaction, rest: &[Step]) -> Result<bool> {
        if self.large_tables.is_none() {
            let names = rest.iter().flat_map(|step| tables_named(step.command())).collect();
            self.large_tables = Some(catalog::large_tables(transaction, names, LARGE_TABLE_BYTES)?);
        }
        Ok(self.large_tables.iter().any(|large| tables_named(rest[0].command()).any(|name| large.contains(name))))
    }

    pub fn find_old_tables(&mut self, transaction: &mut Transaction, entries: &[ScriptEntry]) -> Result<()> {
        let names: HashSet<&str> = entries.iter().flat_map(|entry| &entry.tables).map(String::as_str).collect();
        self.old_tables = if names.is_empty() { None } else { Some(catalog::existing_names(transaction, names)?) };
        Ok(())
    }

    /// Whether no table that the statement alters was there at the start. This saves catalog queries, and
    /// plays no part in the verdict.
    pub fn is_on_new_tables(&self, entry: &ScriptEntry) -> bool {
        let is_new = |name: &String| self.old_tables.as_ref().is_some_and(|old| !old.contains(name));
        !entry.renames && !entry.tables.is_empty() && entry.tables.iter().all(is_new)
    }
}

/// Whether it is an UPDATE or DELETE that holds no column to one value.
pub fn may_change_many(command: &Command) -> bool {
    matches!(command.verb, Verb::Update | Verb::Delete)
        && command.change.as_ref().is_some_and(|change| change.pinned_columns.is_empty())
}

fn tables_named(command: &Command) -> impl Iterator<Item = &str> {
    command.targets.iter().chain(command.dangers.iter().flat_map(Danger::relations)).map(Name::last)
}
