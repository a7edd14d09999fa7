//! Runs the statements of one phase. Each takes one round trip, as in psql, and they are measured together.

use super::looks::Looks;
use super::{Progress, sql_step, step_of};
use crate::catalog::script as catalog;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::sql::command::{Command, Form, Span, Verb};
use crate::sql::guard::{self, Access};
use crate::sql::script::{Entry, Script, Storage};
use crate::write::attempt::Verdict;
use crate::write::judge::{Concern, Gate, Impact};
use crate::write::measure::Meter;
use crate::write::record::{Record, RowCounts};
use crate::write::step::SqlStep;
use crate::write::{Surroundings, WriteRequest, builds, check};
use std::collections::HashMap;
use std::ops::Range;

pub struct Phase<'a> {
    pub request: &'a WriteRequest,
    pub script: &'a Script,
    pub surroundings: &'a Surroundings<'a>,
    pub gate: &'a Gate<'a>,
    pub meter: Meter,
    pub record: &'a mut Record,
    /// With this phase, as far as it has come.
    pub done: Progress,
    pub tracks_counts: bool,
    pub looks_ahead: bool,
    /// What needs an agreement, each with the first statement that must wait for it.
    pub known: &'a [(usize, Concern)],
    pub looks: Looks,
    /// For each measurement, a command that does to tables' files what its statements may have done.
    pub measured_as: Vec<Command>,
    /// What the statements since the last measurement may have done to those files.
    unmeasured: Storage,
    /// The counts in the command tags, by table, for those whose rows the server does not count.
    pub tagged_rows: HashMap<&'a str, RowCounts>,
    /// Concerns that no measurement shows. Those in the second list hold whatever they are about.
    pub foreseen: Vec<Concern>,
    pub certain: Vec<Concern>,
    pub ran_code: bool,
    pub may_have_set_sequence: bool,
    /// The statement to run once this transaction, which has only judged it, is over.
    pub alone: Option<SqlStep>,
}

impl<'a> Phase<'a> {
    pub fn new(
        request: &'a WriteRequest,
        script: &'a Script,
        surroundings: &'a Surroundings<'a>,
        gate: &'a Gate<'a>,
        meter: Meter,
        record: &'a mut Record,
        done: Progress,
    ) -> Self {
        Self {
            request,
            script,
            surroundings,
            gate,
            meter,
            record,
            done,
            tracks_counts: true,
            looks_ahead: true,
            known: &[],
            looks: Looks::default(),
            measured_as: Vec::new(),
            unmeasured: Storage::Untouched,
            tagged_rows: HashMap::new(),
            foreseen: Vec::new(),
            certain: Vec::new(),
            ran_code: false,
            may_have_set_sequence: false,
            alone: None,
        }
    }

    pub fn run(&mut self, transaction: &mut WriteTransaction, range: Range<usize>) -> Result<Verdict> {
        let (is_first, end) = (self.done.next == 0, self.script.entries.len());
        self.done.settings.begin_phase(transaction, &self.script.settings)?;
        if let Some(grown) = self.tables_grown_since_agreement(transaction, range.start)? {
            self.record.impact = grown;
            return Ok(Verdict::Stop);
        }
        self.looks.find_old_tables(transaction, &self.script.entries[range.clone()])?;
        let mut awaited = Impact::default();
        awaited.concerns.extend(self.known.iter().map(|(_, concern)| concern.clone()));
        self.certain.clone_from(&awaited.concerns);
        let mut must_wait = None;
        if self.gate.approval(&awaited, false).is_none() {
            if self.request.is_dry {
                self.record.impact = awaited;
                return Ok(Verdict::Stop);
            }
            must_wait = self.known.iter().map(|(index, _)| *index).min();
        }
        for index in range.clone() {
            if must_wait.is_some_and(|first| first <= index) {
                let rest = self.forecast(transaction, index..end, true)?;
                return self.judge(transaction, rest).map(|_| Verdict::Stop);
            }
            self.record.failed_at = Some(index);
            let (entry, step) = (&self.script.entries[index], sql_step(self.request, index));
            for directive in &entry.directives {
                self.done.settings.follow(transaction, directive, entry.block.is_some())?;
            }
            if entry.stands_alone && !self.request.is_dry {
                self.alone = Some(self.as_it_runs_alone(transaction, entry, step)?);
                self.done.changed_structure |= step.command().changes_structure;
            } else if let Some(rest) = self.run_statement(transaction, index)? {
                return self.judge(transaction, rest).map(|_| Verdict::Stop);
            }
        }
        self.record.failed_at = None;
        // The first commit is the last moment at which a no leaves nothing behind.
        let unmeasured = match (self.alone.is_some(), is_first) {
            _ if self.request.is_dry => end..end,
            (true, true) => range.start..end,
            (true, false) => range.clone(),
            (false, true) => range.end..end,
            (false, false) => end..end,
        };
        let rest = self.forecast(transaction, unmeasured, true)?;
        self.done.settings.end_phase(transaction)?;
        let verdict = self.judge(transaction, rest)?;
        range.for_each(|index| self.done.own.learn_names(sql_step(self.request, index).command()));
        Ok(verdict)
    }

    /// If it must not run before someone has agreed, returns what it and the rest would do.
    fn run_statement(&mut self, transaction: &mut WriteTransaction, index: usize) -> Result<Option<Impact>> {
        let (entry, step) = (&self.script.entries[index], sql_step(self.request, index));
        let (command, is_dry) = (step.command(), self.request.is_dry);
        let (preview, sets_sequence) = self.look_at(transaction, index)?;
        if self.is_held_back(sets_sequence || check::check_dry_run_on(command, transaction.facts().version).is_err()) {
            // Without a lone setval the rest can still be measured, so that one question covers it all.
            let can_be_left_out =
                command.form != Form::Procedure && command.targets.is_empty() && !preview.calls_setval;
            let rest = index..self.script.entries.len();
            return if can_be_left_out { Ok(None) } else { self.forecast(transaction, rest, true).map(Some) };
        }
        if let Some(rest) = self.danger_to_large_table(transaction, index)? {
            return Ok(Some(rest));
        }
        let rewritten = if is_dry { self.as_it_runs_dry(transaction, entry, step)? } else { Some(None) };
        let Some(rewritten) = rewritten else {
            self.done.not_tried.push(index);
            return Ok(None);
        };
        let is_on_new_tables = self.looks.is_on_new_tables(entry);
        let alters_by_code = self.alters_by_code(transaction, command)?;
        let storage = if alters_by_code { Storage::MayDoEither } else { entry.storage };
        self.measure_if_due(transaction, storage, is_on_new_tables, command)?;
        if entry.needs_settled_constraints {
            catalog::settle_constraints(transaction)?;
        }
        self.done.settings.before(transaction, &step.statement, entry.block.is_some())?;
        self.ran_code |= command.form == Form::Procedure || preview.calls_volatile;
        self.meter.note_calls(alters_by_code || preview.calls_users_code());
        self.may_have_set_sequence |= sets_sequence;
        let count = transaction.run_unread(&rewritten.as_ref().unwrap_or(step).statement)?;
        if !is_on_new_tables {
            builds::check_skipped_builds(transaction, command)?;
        }
        if let Some(change) = &command.change {
            let rows = self.tagged_rows.entry(change.table.last()).or_default();
            *match command.verb {
                Verb::Insert => &mut rows.inserted,
                Verb::Delete => &mut rows.deleted,
                _ => &mut rows.updated,
            } += count;
        }
        self.looks.note_ran(command, &preview);
        Ok(None)
    }

    /// What no rollback undoes must wait while an agreement is known to be missing.
    fn is_held_back(&self, is_for_good: bool) -> bool {
        let so_far = || Impact { concerns: self.certain.clone(), ..Impact::default() };
        is_for_good && !self.request.is_dry && self.gate.approval(&so_far(), false).is_none()
    }

    /// A measurement takes longer with each lock that is held, so new tables, which cannot be lost, cause none.
    fn measure_if_due(
        &mut self,
        transaction: &mut WriteTransaction,
        storage: Storage,
        is_on_new_tables: bool,
        command: &Command,
    ) -> Result<()> {
        let storage = match storage {
            Storage::MayRewrite if is_on_new_tables => Storage::Untouched,
            Storage::MayDoEither if is_on_new_tables => Storage::MayEmpty,
            storage => storage,
        };
        let shields = self.request.is_dry && command.builds_index && !is_on_new_tables;
        let differs = self.unmeasured != Storage::Untouched && storage != Storage::Untouched;
        let is_unlike = differs && (storage != self.unmeasured || storage == Storage::MayDoEither);
        if is_unlike || (shields && !matches!(self.unmeasured, Storage::Untouched | Storage::MayRewrite)) {
            self.measure(transaction)?;
        }
        if shields && std::mem::take(&mut self.looks.has_unshielded_rows) {
            self.meter.shield_statistics(transaction)?;
        }
        if storage != Storage::Untouched {
            self.unmeasured = storage;
            self.looks.has_unshielded_rows |= storage != Storage::MayRewrite;
            self.looks.last_block = (storage == Storage::MayDoEither).then(|| command.clone());
        }
        Ok(())
    }

    pub fn measure(&mut self, transaction: &mut WriteTransaction) -> Result<()> {
        self.meter.measure(transaction, None, false)?;
        self.measured_as.push(match std::mem::take(&mut self.unmeasured) {
            Storage::MayEmpty => Command { form: Form::Procedure, dynamic_sql: true, ..Command::default() },
            _ => self.looks.last_block.take().unwrap_or_default(),
        });
        Ok(())
    }

    /// None if a rollback would not undo it. A concurrent build is tried as a plain one, since what follows may
    /// need its index.
    fn as_it_runs_dry(
        &mut self,
        transaction: &mut WriteTransaction,
        entry: &Entry,
        step: &SqlStep,
    ) -> Result<Option<Option<SqlStep>>> {
        let command = step.command();
        if let Some(word) = entry.concurrently.clone().filter(|_| command.verb != Verb::Other) {
            return self.with_replaced(step, vec![(word, String::new())]).map(|step| Some(Some(step)));
        }
        let is_for_good = entry.stands_alone
            || check::lasting_effect(command).is_some()
            || check::check_dry_run_on(command, transaction.facts().version).is_err();
        Ok((!is_for_good).then_some(None))
    }

    /// Outside a transaction a pooler's backend takes no settings, and neither do our looks at a build. So the
    /// script's search path is applied here.
    fn as_it_runs_alone(&self, transaction: &mut WriteTransaction, entry: &Entry, step: &SqlStep) -> Result<SqlStep> {
        let mut replacements = Vec::new();
        if transaction.facts().pooled || !self.script.settings.is_empty() {
            for span in &entry.bare_relations {
                let name = catalog::qualified_name(transaction, &step.sql[span.clone()])?;
                replacements.push((span.clone(), name));
            }
        }
        self.with_replaced(step, replacements)
    }

    fn with_replaced(&self, step: &SqlStep, replacements: Vec<(Span, String)>) -> Result<SqlStep> {
        let mut sql = step.sql.clone();
        for (span, text) in replacements.into_iter().rev() {
            sql.replace_range(span, &text);
        }
        Ok(step_of(guard::check(&sql, 0, Access::Script, &self.surroundings.config.limits)?))
    }
}
