//! Runs one step. A script's take one round trip each, as in psql. Any other is measured at once, for its result.

use super::look_ahead::may_call_setval_unseen;
use super::{Phase, PhaseOutcome};
use crate::catalog::footprint::Circumstances;
use crate::catalog::preview::Preview;
use crate::catalog::script as catalog;
use crate::db::{Batch, Param, Returning, WriteTransaction, Written};
use crate::error::{Error, Kind, Result};
use crate::secrets;
use crate::sql::command::{Command, Form, Span, Verb};
use crate::sql::guard::{self, Access};
use crate::sql::script::{CopyData, ScriptEntry, StorageEffect};
use crate::write::measure::effects::OwnRows;
use crate::write::record::StatementRecord;
use crate::write::request::{Step, WriteRequest};
use crate::write::samples::Sampler;
use crate::write::schema::Guess;
use crate::write::secrecy::{self, Shown};
use crate::write::{builds, check, expectation};

impl Phase<'_> {
    /// Some if the phase has ended here.
    pub(super) fn take_step(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
    ) -> Result<Option<PhaseOutcome>> {
        let (request, entry) = (self.request, &self.plan.script.entries[index]);
        let (step, command) = (&request.steps[index], request.steps[index].command());
        let preview = self.previews.get(transaction, self.previews.request_for(request, index))?;
        let follows_exposure = self.record.exposes_secret;
        let exposures = self.note_unmeasurable(transaction, index, &preview)?;
        let sets_sequence = command.sets_sequence || may_call_setval_unseen(step, &preview);
        let lasting = check::check_dry_run_on(command, transaction.facts().version);
        if self.must_wait(index, sets_sequence || lasting.is_err()) {
            // Without a lone setval the rest can still be measured, so that one question covers it all.
            if sets_sequence && command.form != Form::Procedure && command.targets.is_empty() && !preview.calls_setval()
            {
                self.is_cut_short = true;
                return Ok(None);
            }
            let rest = self.forecast(transaction, index..request.steps.len(), true)?.impact;
            return self.stop(transaction, rest).map(Some);
        }
        if let Some(code) = &step.expect_error {
            return self.expect_failure(transaction, index, &preview, code).map(|()| None);
        }
        if let Some(outcome) = self.stop_before_much_work(transaction, index, &preview)? {
            return Ok(Some(outcome));
        }
        let mut tried = None;
        if request.is_dry && !request.is_script() {
            lasting?;
        } else if let Some(word) = entry.concurrently.clone().filter(|_| request.is_dry && command.verb != Verb::Other)
        {
            // What follows may need its index, so it is tried as a plain build.
            tried = Some(self.with_replaced(step, vec![(word, String::new())])?);
        } else if request.is_dry && (entry.stands_alone || lasting.is_err() || check::lasting_effect(command).is_some())
        {
            self.done.not_tried.push(index);
            return Ok(None);
        }

        if self.past.is_none() && command.only_sets.is_none() {
            let statements = request.steps[self.range.clone()].iter().map(|step| &step.statement);
            if self.look_at_past(transaction, Guess::of(statements))? && wants_savepoint(request, index) {
                transaction.checkpoint(Batch::default(), true)?;
            }
        }
        let is_on_new_tables = self.previews.is_on_new_tables(entry);
        self.prepare_meter(transaction, entry, command, &preview)?;
        if entry.needs_settled_constraints {
            catalog::settle_constraints(transaction)?;
        }
        if request.is_script() {
            self.done.settings.before(transaction, &step.statement, entry.block.is_some())?;
        }
        let triggers_set_sequence = preview.tables.iter().any(|table| table.triggers_set_sequence == Some(true));
        self.may_have_set_sequence |=
            sets_sequence || command.dynamic_sql || preview.calls_volatile || triggers_set_sequence;
        let mut statement = self.run_statement(transaction, tried.as_ref().unwrap_or(step), entry, &preview)?;
        if !is_on_new_tables {
            builds::check_skipped_builds(transaction, command)?;
        }
        self.meter.note_ran(step, &preview, statement.written.rows_affected);
        self.previews.note_ran(step, entry, &preview);
        self.done.made.learn_names(command);
        if request.is_script() {
            return Ok(None);
        }

        self.measure_step(transaction, index, &preview, statement.written.rows_affected)?;
        let shown = Shown {
            steps: &request.steps[..=index],
            exposures: &exposures,
            given_secrets: &request.given_secrets,
            follows_exposure,
            is_dry: request.is_dry,
        };
        secrecy::mask_statement(transaction, &mut statement, &preview, &shown, self.meter.has_run_code())?;
        self.record.statements.push(statement);
        Ok(None)
    }

    fn expect_failure(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        preview: &Preview,
        code: &str,
    ) -> Result<()> {
        let step = &self.request.steps[index];
        let entry = ScriptEntry { runs_as_written: true, ..self.plan.script.entries[index].clone() };
        self.may_have_set_sequence |= step.command().sets_sequence || preview.calls_volatile;
        match self.run_statement(transaction, step, &entry, preview) {
            Err(error) if error.sqlstate() == Some(code) && error.kind != Kind::Connection => {}
            Err(error) => return Err(error.with("expected", code)),
            Ok(_) => {
                let message =
                    format!("The statement succeeded, and was expected to fail with {code}. Nothing was committed");
                return Err(Error::new(Kind::UnexpectedRows, message).hint("What should have refused it does not."));
            }
        }
        transaction.back_to_checkpoint(Batch::default())?;
        self.measure_step(transaction, index, &Preview::default(), 0)?;
        self.record
            .statements
            .push(StatementRecord { failed_with: Some(code.to_owned()), ..StatementRecord::of(step.command()) });
        Ok(())
    }

    fn copy_in(&self, transaction: &mut WriteTransaction, step: &Step, rows: CopyData) -> Result<u64> {
        let input = self.request.copy_input.as_ref().expect("a script with data has an input");
        match input.with_rows(rows, |data| transaction.copy_in(&step.statement, data)) {
            Ok(Ok((count, bytes))) if rows.is_all_of(bytes) => Ok(count),
            Ok(Err(error)) => Err(error),
            Err(error) => Err(Error::in_reading(error)),
            Ok(Ok(_)) => Err(Error::arguments("The file has changed meanwhile. Try again.")),
        }
    }

    fn run_statement(
        &mut self,
        transaction: &mut WriteTransaction,
        step: &Step,
        entry: &ScriptEntry,
        preview: &Preview,
    ) -> Result<StatementRecord> {
        let (command, is_script) = (step.command(), self.request.is_script());
        let mut record = StatementRecord::of(command);
        if let Some(rows) = entry.copy_data {
            self.clues.before_step(step, preview, None, false);
            record.written.rows_affected = self.copy_in(transaction, step, rows)?;
            return Ok(record);
        }
        let has_returning = command.change.as_ref().is_some_and(|change| change.has_returning);
        let gives_rows = has_returning
            || (command.change.is_none() && !matches!(command.form, Form::Utility) && command.verb != Verb::Do);
        let is_prepared = !is_script && (gives_rows || !step.params.is_empty() || self.request.is_dry);
        let prepared = if is_prepared { Some(transaction.prepare(&step.statement, &step.params)?) } else { None };

        let may_add = !entry.runs_as_written && (is_prepared || !has_returning);
        let sighting = self.clues.before_step(step, preview, prepared.as_ref(), may_add);
        let mut sampler = None;
        if let Some(prepared) = prepared.as_ref().filter(|_| self.request.is_dry && may_add) {
            sampler = Sampler::begin(transaction, step, prepared, preview)?;
        }
        let expressions: Vec<String> =
            sighting.iter().cloned().chain(sampler.as_ref().map(Sampler::expression)).collect();
        self.record.added_to_statement = !expressions.is_empty();
        let mut take = |number: usize, text: &str| match &mut sampler {
            Some(sampler) if number > 0 || sighting.is_none() => sampler.take(text),
            _ => self.clues.take_sighting(text),
        };
        let mut returning = Returning { expressions, take: &mut take };
        record.written = match &prepared {
            Some(prepared) => transaction.run(prepared, &mut returning)?,
            None => Written { rows_affected: transaction.run_unread(&step.statement, &mut returning)?, rows: None },
        };
        self.record.added_to_statement = false;

        if let (Some(rows), Some(prepared)) = (&mut record.written.rows, &prepared) {
            secrets::mask_returned(transaction, prepared, preview.target(), rows)?;
        }
        if let Some(sampler) = sampler {
            (record.before, record.after) = sampler.finish(transaction.limits().cell_chars);
        }
        Ok(record)
    }

    /// A measurement cannot tell a rewrite from a TRUNCATE, so statements that may do different things to a table's
    /// file are measured apart. It takes longer with each lock that is held, so new tables cause none.
    fn prepare_meter(
        &mut self,
        transaction: &mut WriteTransaction,
        entry: &ScriptEntry,
        command: &Command,
        preview: &Preview,
    ) -> Result<()> {
        let is_on_new_tables = self.previews.is_on_new_tables(entry);
        let alters_by_code = command.verb == Verb::Alter && preview.calls_users_code();
        let storage = match if alters_by_code { StorageEffect::MayDoEither } else { entry.storage } {
            StorageEffect::MayRewrite if is_on_new_tables => StorageEffect::Untouched,
            StorageEffect::MayDoEither if is_on_new_tables => StorageEffect::MayEmpty,
            storage => storage,
        };
        let shields = self.request.is_dry && command.builds_index && !is_on_new_tables;
        self.meter.before_statement(transaction, storage, command, shields)
    }

    fn measure_step(
        &mut self,
        transaction: &mut WriteTransaction,
        index: usize,
        preview: &Preview,
        count: u64,
    ) -> Result<()> {
        let (request, step) = (self.request, &self.request.steps[index]);
        if index + 1 == self.range.end {
            self.measure_last(transaction, Some(step.command()))?;
        } else {
            let (mut batch, next) = (Batch::default(), self.previews.request_for(request, index + 1));
            next.ask(&mut batch, transaction.facts().version);
            // A failure must leave the transaction able to say which sequences it has set.
            let with_savepoint = self.may_have_set_sequence || wants_savepoint(request, index + 1);
            let answers = self.meter.measure(transaction, batch, with_savepoint, Some(step.command()))?;
            self.previews.remember(next, Preview::read(&answers)?);
        }
        let own = preview.target().filter(|_| step.command().counted_table().is_some());
        let measured =
            self.meter.note_own_rows(own.map(|table| OwnRows { root: table.root, verb: step.command().verb, count }));
        expectation::check(step, count, measured, preview, self.record.tracks_counts)?;
        self.rows_were_expected &= expectation::announces_every_loss(step, measured, preview, count);
        Ok(())
    }

    /// Its savepoint keeps whatever goes wrong in reading the rows from failing the write.
    pub(super) fn measure_last(&mut self, transaction: &mut WriteTransaction, only: Option<&Command>) -> Result<()> {
        let steps = &self.request.steps[self.range.clone()];
        let mut settings: Vec<String> = steps.iter().flat_map(|step| step.statement.settings.clone()).collect();
        settings.extend(self.plan.script.settings.iter().cloned());
        for step in steps.iter().filter(|step| step.command().functions.iter().any(|name| name == "set_config")) {
            settings.extend(step.params.iter().map(Param::plain_text));
        }
        settings.extend(self.request.undoing().iter().flat_map(|it| &it.header.settings).map(|[name, _]| name.clone()));
        let is_custom =
            |name: &&str| name.contains('.') && name.chars().all(|it| it.is_alphanumeric() || "._$".contains(it));
        let settings: Vec<&str> = settings.iter().map(String::as_str).filter(is_custom).collect();
        let callers = steps.iter().map(Step::command).filter(|command| command.form != Form::Utility);
        let functions: Vec<&str> = callers.flat_map(|command| &command.functions).map(String::as_str).collect();
        let mut batch = Batch::default();
        Circumstances::ask(&mut batch, &settings, &functions, self.meter.has_run_code());
        let answers = self.meter.measure(transaction, batch, true, only)?;
        self.meter.circumstances = Circumstances::read(&answers)?.or(Some(Circumstances::default()));
        Ok(())
    }

    /// Outside a transaction a pooler's backend takes no settings, and neither do our looks at a build. So a script's
    /// search path is applied here.
    pub(super) fn as_it_runs_alone(
        &self,
        transaction: &mut WriteTransaction,
        entry: &ScriptEntry,
        step: &Step,
    ) -> Result<Step> {
        let mut replacements = Vec::new();
        if self.request.is_script() && (transaction.facts().pooled || !self.plan.script.settings.is_empty()) {
            for span in &entry.bare_relations {
                replacements
                    .push((span.clone(), catalog::qualified_name(transaction, &step.statement.text()[span.clone()])?));
            }
        }
        self.with_replaced(step, replacements)
    }

    fn with_replaced(&self, step: &Step, replacements: Vec<(Span, String)>) -> Result<Step> {
        if replacements.is_empty() {
            return Ok(Step::of(step.statement.clone()));
        }
        let mut sql = step.statement.text().to_owned();
        for (span, text) in replacements.into_iter().rev() {
            sql.replace_range(span, &text);
        }
        Ok(Step::of(guard::check(&sql, 0, Access::Script, &self.surroundings.config.limits)?))
    }
}

/// DDL runs without one where it can, because PostgreSQL treats a type that was made inside one as unfinished.
pub(super) fn wants_savepoint(request: &WriteRequest, index: usize) -> bool {
    let step = &request.steps[index];
    !request.is_script()
        && (step.command().form != Form::Utility
            || !step.params.is_empty()
            || step.command().sets_sequence
            || step.expect_error.is_some())
}
