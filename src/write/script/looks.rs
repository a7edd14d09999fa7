//! The few looks at the catalog that a script's statements need before they run. Most need none.

use super::phase::Phase;
use super::{sql_step, step_of};
use crate::catalog::preview::{Preview, PreviewRequest};
use crate::catalog::script as catalog;
use crate::db::{Batch, WriteTransaction};
use crate::error::Result;
use crate::sql::command::{Command, Danger, Form, Verb};
use crate::sql::script::Entry;
use crate::write::judge::{Forecast, Impact};
use crate::write::secrecy;
use crate::write::step::Step;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

/// Work on a smaller table is cheap enough to run first and ask afterwards, when all its effects are known.
const LARGE_TABLE_BYTES: u64 = 10 << 20;
/// The catalog before and after shows whether one of these was really dropped.
const MEASURED_KINDS: &[&str] =
    &["function", "procedure", "routine", "aggregate", "trigger", "type", "domain", "extension"];

#[derive(Default)]
pub struct Looks {
    /// By the functions that a statement calls. They hold until a function changes.
    previews: HashMap<Vec<String>, Rc<Preview>>,
    /// The outlines of statements that have been searched for secrets. They hold until the structure changes.
    searched: HashSet<u64>,
    /// The names of the tables that the phase found. None once its statements may have moved names about.
    old_tables: Option<HashSet<String>>,
    large_tables: Option<HashSet<String>>,
    pub has_unshielded_rows: bool,
    pub last_block: Option<Command>,
}

impl Looks {
    pub fn find_old_tables(&mut self, transaction: &mut WriteTransaction, entries: &[Entry]) -> Result<()> {
        let names: HashSet<&str> = entries.iter().flat_map(|entry| &entry.tables).map(String::as_str).collect();
        self.old_tables = if names.is_empty() { None } else { Some(catalog::existing_names(transaction, names)?) };
        Ok(())
    }

    /// Whether the phase has made all the tables that the statement alters, which must be the next to run.
    pub fn is_on_new_tables(&mut self, entry: &Entry) -> bool {
        self.old_tables.take_if(|_| entry.renames);
        let is_new = |name: &String| self.old_tables.as_ref().is_some_and(|old| !old.contains(name));
        !entry.tables.is_empty() && entry.tables.iter().all(is_new)
    }

    pub fn note_ran(&mut self, command: &Command, preview: &Preview) {
        let may_change_anything = command.form == Form::Procedure || preview.calls_volatile;
        if may_change_anything
            || ["FUNCTION", "PROCEDURE", "ROUTINE", "EXTENSION"].iter().any(|it| command.tag.ends_with(it))
        {
            self.previews.clear();
        }
        if may_change_anything || command.form == Form::Utility || !command.creates.is_empty() {
            self.searched.clear();
        }
    }
}

impl Phase<'_> {
    /// Notes the concerns that no later measurement would show. Returns what the statement's functions may do, and
    /// whether it may set a sequence.
    pub fn look_at(&mut self, transaction: &mut WriteTransaction, index: usize) -> Result<(Rc<Preview>, bool)> {
        let (entry, step) = (&self.script.entries[index], sql_step(self.request, index));
        let (command, config) = (step.command(), self.surroundings.config);
        let may_copy_secret =
            !config.masks.is_off() && entry.transfer_outline.is_some_and(|outline| self.looks.searched.insert(outline));
        let mut preview = Rc::default();
        if !command.functions.is_empty() && (command.form != Form::Utility || may_copy_secret) {
            preview = self.preview_of(transaction, &command.functions)?;
        }
        if may_copy_secret {
            for exposure in secrecy::exposures(transaction, &config.masks, step, &preview)? {
                self.certain.push(exposure.concern());
                self.record.exposes_secret = true;
            }
        }
        let (steps, row_limit) = (&self.request.steps[index..=index], config.policy.confirm_rows);
        let forecast = Forecast { steps, next: 0, preview: &preview, row_limit };
        let sets_sequence = command.sets_sequence || forecast.may_call_setval_unseen();
        let is_unmeasurable = |danger| is_unmeasurable(danger, entry);
        if self.gate.applies() && (sets_sequence || command.dangers.iter().any(is_unmeasurable)) {
            let mut concerns = forecast.impact(transaction, Vec::new())?.concerns;
            concerns.retain(|concern| !concern.loss.is_about_counts());
            let is_for_good =
                sets_sequence || transaction.facts().version < 100000 && command.verb == Verb::AlterSequence;
            if is_for_good { &mut self.certain } else { &mut self.foreseen }.extend(concerns);
        }
        Ok((preview, sets_sequence))
    }

    /// Whether it is an ALTER that may compute or check rows with one of the user's functions.
    pub fn alters_by_code(&mut self, transaction: &mut WriteTransaction, command: &Command) -> Result<bool> {
        if command.verb != Verb::Alter || command.functions.is_empty() {
            return Ok(false);
        }
        Ok(self.preview_of(transaction, &command.functions)?.calls_users_code())
    }

    fn preview_of(&mut self, transaction: &mut WriteTransaction, functions: &[String]) -> Result<Rc<Preview>> {
        if let Some(known) = self.looks.previews.get(functions) {
            return Ok(known.clone());
        }
        let mut batch = Batch::default();
        let request = PreviewRequest { functions: functions.to_vec(), ..PreviewRequest::default() };
        request.ask(&mut batch, transaction.facts().version);
        let preview = Rc::new(Preview::read(&transaction.send(batch)?)?);
        self.looks.previews.insert(functions.to_vec(), preview.clone());
        Ok(preview)
    }

    /// What the rest of the script would do, if this statement is about to do to a large table what nobody has
    /// agreed to.
    pub fn danger_to_large_table(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
    ) -> Result<Option<Impact>> {
        let (entry, command) = (&self.script.entries[index], sql_step(self.request, index).command());
        let can_ask = self.looks_ahead && self.gate.applies() && !self.gate.has_agreement() && !self.request.is_dry;
        if !can_ask || !can_be_forecast(command, entry) {
            return Ok(None);
        }
        if self.looks.large_tables.is_none() {
            let commands = self.request.steps[index..].iter().filter_map(Step::command);
            let names: HashSet<&str> = commands.flat_map(|command| &command.targets).map(|name| name.last()).collect();
            self.looks.large_tables = Some(catalog::large_tables(transaction, names, LARGE_TABLE_BYTES)?);
        }
        let is_large = |name: &str| self.looks.large_tables.as_ref().is_some_and(|large| large.contains(name));
        if !command.targets.iter().any(|name| is_large(name.last()))
            || self.forecast(transaction, index..index + 1, true)?.concerns.is_empty()
        {
            return Ok(None);
        }
        self.forecast(transaction, index..self.script.entries.len(), true).map(Some)
    }

    /// A table that is dropped cannot be counted afterwards, so one that has filled since the yes is looked for now.
    pub fn tables_grown_since_agreement(
        &mut self,
        transaction: &mut WriteTransaction,
        first: usize,
    ) -> Result<Option<Impact>> {
        if !self.gate.has_agreement() || self.request.is_dry || first > 0 {
            return Ok(None);
        }
        let mut impact = self.forecast(transaction, 0..self.script.entries.len(), false)?;
        impact.concerns.retain(|concern| {
            let mut uncounted = concern.clone();
            uncounted.size = None;
            self.gate.approval(&Impact { concerns: vec![uncounted], ..Impact::default() }, false).is_some()
        });
        Ok(self.gate.approval(&impact, false).is_none().then_some(impact))
    }

    /// What the text of these statements, which have not run, shows.
    pub fn forecast(&self, transaction: &mut WriteTransaction, range: Range<usize>, with_rows: bool) -> Result<Impact> {
        let (mut steps, mut is_needed) = (Vec::new(), false);
        for index in range.filter(|_| self.gate.applies()) {
            let (entry, statement) = (&self.script.entries[index], &sql_step(self.request, index).statement);
            let command = &statement.command;
            let counts = can_be_forecast(command, entry) && (with_rows || command.change.is_none());
            is_needed |= counts;
            if counts || !statement.settings.is_empty() || !command.creates.is_empty() {
                let mut step = step_of(statement.clone());
                step.statement.command.dangers.retain(|danger| counts && !entry.harmless.contains(danger));
                steps.push(Step::Sql(Box::new(step)));
            }
        }
        if !is_needed {
            return Ok(Impact::default());
        }
        let row_limit = self.surroundings.config.policy.confirm_rows;
        Forecast { steps: &steps, next: 0, preview: &Preview::default(), row_limit }.impact(transaction, Vec::new())
    }
}

/// Protection that is lifted counts even if the script puts it back.
fn is_unmeasurable(danger: &Danger, entry: &Entry) -> bool {
    match danger {
        _ if entry.harmless.contains(danger) => false,
        Danger::DropObject { kind, .. } => !MEASURED_KINDS.contains(&kind.as_str()),
        Danger::ChangeType { .. } | Danger::DisableTrigger { .. } | Danger::DisableRowSecurity { .. } => {
            !entry.is_on_own_tables
        }
        Danger::RestartSequence { .. } | Danger::RestartIdentity { .. } | Danger::DisableAllTriggers => true,
        _ => false,
    }
}

fn can_be_forecast(command: &Command, entry: &Entry) -> bool {
    let changes_many = matches!(command.verb, Verb::Update | Verb::Delete)
        && command.change.as_ref().is_some_and(|change| change.pinned_columns.is_empty());
    !entry.is_on_own_tables && !command.sets_sequence && (changes_many || command.dangers.len() > entry.harmless.len())
}

pub fn may_lose_something(command: &Command, entry: &Entry) -> bool {
    let only_adds = command.verb == Verb::Insert && command.change.as_ref().is_some_and(|change| !change.upserts);
    let runs_something = command.form != Form::Utility && command.form != Form::NonTransactional && !only_adds;
    command.dynamic_sql
        || entry.transfer_outline.is_some()
        || (!entry.is_on_own_tables && (runs_something || !command.dangers.is_empty()))
}
