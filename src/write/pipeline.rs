//! Takes a write call to its end: tries it, asks if it must and tries again, then commits or rolls back.

use super::attempt::{Attempt, Verdict};
use super::judge::{self, Caller, Concern, Forecast, Gate, Impact, Loss, Reply};
use super::measure::Meter;
use super::record::{Approver, Ending, Record, StatementRecord};
use super::step::{SqlStep, Step};
use super::undo::{KeptWrite, conflict};
use super::{WriteMemory, batches, blocking, builds, check, random_id};
use crate::audit::TableRows;
use crate::catalog::preview::Preview;
use crate::config::Config;
use crate::db::{Param, Session, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::journal::Journal;
use crate::secrets::outlet::Outlet;
use crate::sql::command::Form;
use std::hash::{DefaultHasher, Hash, Hasher};

const UNDO_ID_DIGITS: usize = 8;

pub struct WriteRequest {
    pub steps: Vec<Step>,
    pub is_dry: bool,
    /// The steps came as a list, even if of one.
    pub is_list: bool,
    /// The `confirm` argument.
    pub token: Option<String>,
    /// The id of the write that this reverses.
    pub undoes: Option<String>,
}

pub struct Surroundings<'a> {
    pub server_name: &'a str,
    pub config: &'a Config,
    pub memory: &'a WriteMemory,
    pub caller: &'a dyn Caller,
    pub journal: &'a Journal,
    /// The process ends after this call, and its memory with it.
    pub is_last_call: bool,
}

/// For one batch of many: like `Gate::approval`, but in the light of them all.
type ApproveBatch<'a> = &'a dyn Fn(&Impact) -> Option<Option<Approver>>;

pub(super) struct Pipeline<'a> {
    pub request: &'a WriteRequest,
    pub surroundings: &'a Surroundings<'a>,
    pub record: Record,
}

pub fn run(session: &mut Session, request: &WriteRequest, surroundings: &Surroundings) -> Record {
    let mut pipeline = Pipeline { request, surroundings, record: Record::default() };
    let mut long_locks = Vec::new();
    pipeline.record.ending = match pipeline.run(session, &mut long_locks) {
        Ok(ending) => ending,
        // The old rows met their constraints once, so what stands in their way is a later change.
        Err(error) if request.undoes.is_some() && error.sqlstate().is_some_and(|code| code.starts_with("23")) => {
            // What a trigger says may quote any value.
            let cause = if error.is_raised { "a trigger refused" } else { &error.message };
            Ending::Failed(conflict(&format!("other rows have changed: {cause}")))
        }
        Err(error) => Ending::Failed(error),
    };
    blocking::conclude_dry_run(session, &blocking::numbered(&request.steps), &mut pipeline.record, long_locks);
    pipeline.record
}

impl Pipeline<'_> {
    fn run(&mut self, session: &mut Session, long_locks: &mut Vec<Concern>) -> Result<Ending> {
        let Surroundings { config, memory, caller, .. } = *self.surroundings;
        for index in 0..self.request.steps.len() {
            check::check_step(self.request, index, config).inspect_err(|_| self.record.failed_at = Some(index))?;
        }
        let call = self.fingerprint(session.database());
        let mut gate =
            Gate::new(caller, &memory.questions, call, config.confirm_destructive, self.request.token.as_deref())?;
        *long_locks = blocking::long_locks(session, &blocking::numbered(&self.request.steps), &gate)?;
        blocking::limit_dry_run(session, self.request);
        loop {
            if let Some(impact) = blocking::unconfirmed(session, self.request, config, &gate, long_locks)? {
                self.record = Record { impact, ..Record::default() };
            } else if let Some(ending) = self.try_once(session, &gate, None)? {
                return Ok(ending);
            }
            if let Some(ending) = self.ask(session, &mut gate)? {
                return Ok(ending);
            }
        }
    }

    /// Asks about the record's impact. None if the answer is yes.
    pub(super) fn ask(&mut self, session: &mut Session, gate: &mut Gate) -> Result<Option<Ending>> {
        // The rollback has brought back whatever was dropped or emptied, so now it can be counted.
        if self.record.impact.concerns.iter().any(|concern| concern.table.is_some()) && !self.record.impact.is_forecast
        {
            judge::add_table_sizes(&mut self.record.impact, &mut session.read()?)?;
        }
        self.ask_showing(session, gate, &self.request.steps, "")
    }

    /// The question shows `steps`, and has `remark` after the database's name.
    pub(super) fn ask_showing(
        &self,
        session: &mut Session,
        gate: &mut Gate,
        steps: &[Step],
        remark: &str,
    ) -> Result<Option<Ending>> {
        session.release();
        self.note_in_journal(None);
        let (place, outlet) = (self.place(session.database()) + remark, Outlet::new(&self.surroundings.config.masks));
        let question = judge::question(&place, steps, self.request.undoes.as_deref(), &self.record.impact, outlet);
        match gate.ask(&self.record.impact, &question)? {
            Reply::RunAgain => session.notices().clear(),
            Reply::Token(token) => return Ok(Some(Ending::NeedsConfirmation { token })),
            Reply::Later => return Ok(Some(Ending::Asked)),
        }
        Ok(None)
    }

    /// None if it was stopped for want of confirmation. Either way, no transaction stays open.
    pub(super) fn try_once(
        &mut self,
        session: &mut Session,
        gate: &Gate,
        approve_batch: Option<ApproveBatch>,
    ) -> Result<Option<Ending>> {
        self.record = Record::default();
        session.terms.isolation = check::isolation(&self.request.steps);
        session.terms.allows_dynamic_sql = gate.allows_dynamic_sql();
        if let Some(impact) = unconfirmed_dynamic_sql(session, self.request, self.surroundings.config, gate)? {
            self.record.impact = impact;
            return Ok(None);
        }
        let alone = self.request.steps[0].as_sql().filter(|step| check::stands_alone(self.request, step));
        if let Some(step) = alone.filter(|step| step.command().form == Form::NonTransactional) {
            return self.run_outside_transaction(session, gate, step);
        }
        let database = session.database().to_owned();
        let (mut transaction, meter, preview) = Meter::begin(session, &self.request.steps, self.request.is_dry)?;
        let mut attempt = Attempt::new(self.request, self.surroundings.config, gate, meter, &mut self.record);
        if approve_batch.is_some() {
            attempt.draft.give_up(batches::NO_UNDO);
        } else if self.surroundings.is_last_call {
            attempt.draft.give_up("The call command keeps nothing for an undo");
        }
        let mut verdict = attempt.run(&mut transaction, preview);
        let (draft, may_have_set_sequence) = (attempt.draft, attempt.may_have_set_sequence);
        if let (Ok(Verdict::GoAhead), Some(approve), false) = (&verdict, approve_batch, self.request.is_dry) {
            match approve(&self.record.impact) {
                Some(approver) => self.record.confirmed_by = approver,
                None => verdict = Ok(Verdict::Stop),
            }
        }
        if matches!(verdict, Ok(Verdict::GoAhead)) && !self.request.is_dry {
            self.commit(transaction, gate, draft.finish(&database), &database)?;
            return Ok(Some(Ending::Committed));
        }
        if may_have_set_sequence && !verdict.as_ref().is_err_and(|error| error.kind == Kind::Connection) {
            self.record.surviving_sequences = Meter::used_sequences(&mut transaction).unwrap_or_default();
        }
        transaction.rollback();
        match (verdict, alone) {
            (Ok(Verdict::Stop), _) => Ok(None),
            (Ok(Verdict::GoAhead), _) => {
                self.record.undo = draft.finish(&database).and_then(|kept| kept.err()).map(Err);
                self.note_in_journal(None);
                Ok(Some(Ending::DryRun))
            }
            (Err(error), Some(step)) if !self.request.is_dry && needs_no_transaction(step, &error) => {
                self.run_outside_transaction(session, gate, step)
            }
            (Err(error), _) => Err(error),
        }
    }

    fn commit(
        &mut self,
        transaction: WriteTransaction,
        gate: &Gate,
        kept: Option<std::result::Result<KeptWrite, String>>,
        database: &str,
    ) -> Result<()> {
        let undo = kept.map(|kept| kept.map(|kept| (random_id(UNDO_ID_DIGITS), kept)));
        self.record.undo = undo.as_ref().map(|undo| undo.as_ref().map(|(id, _)| id.clone()).map_err(String::clone));
        self.note_in_journal(undo.as_ref().and_then(|undo| Some(undo.as_ref().ok()?.0.as_str())));
        let outcome = transaction.commit(|| self.surroundings.journal.before_commit());
        self.remember(&outcome, gate, undo, database);
        outcome
    }

    /// For VACUUM and its kind, which cannot be measured, and so are judged by their text alone.
    fn run_outside_transaction(
        &mut self,
        session: &mut Session,
        gate: &Gate,
        step: &SqlStep,
    ) -> Result<Option<Ending>> {
        self.record = Record::default();
        let (steps, row_limit) = (&self.request.steps, self.surroundings.config.policy.confirm_rows);
        let forecast = Forecast { steps, next: 0, preview: &Preview::default(), row_limit };
        if forecast.text_is_alarming() {
            self.record.impact = forecast.impact(&mut session.read()?, Vec::new())?;
        }
        let Some(approver) = gate.approval(&self.record.impact, false) else { return Ok(None) };
        self.record.confirmed_by = approver;
        self.note_in_journal(None);
        let outcome =
            builds::run_outside_transaction(session, &step.statement, || self.surroundings.journal.before_commit());
        let reason = step.command().changes_structure.then(|| super::attempt::CHANGED_STRUCTURE.to_owned());
        self.record.undo = reason.clone().map(Err);
        self.remember(&outcome, gate, reason.map(Err), session.database());
        outcome?;
        self.record.statements = vec![StatementRecord::of_unmeasured(step.command())];
        Ok(Some(Ending::Committed))
    }

    /// Brings the history and the log up to date once COMMIT has been tried.
    pub(super) fn remember(
        &self,
        outcome: &Result<()>,
        gate: &Gate,
        undo: Option<std::result::Result<(String, KeptWrite), String>>,
        database: &str,
    ) {
        let history = &self.surroundings.memory.history;
        match outcome {
            Ok(()) => {
                if let Some(id) = &self.request.undoes {
                    history.remove(id);
                }
                if let Some(undo) = undo {
                    history.add(undo, self.request.undoes.is_some());
                }
                // Batches get one line between them.
                if gate.judges_counts {
                    self.surroundings.journal.log_commit(&self.place(database), &summary(&self.record.impact));
                }
            }
            Err(error) if error.kind == Kind::OutcomeUnknown => {
                history.add(Err("Its outcome is unknown".to_owned()), false)
            }
            Err(_) => return,
        }
        gate.use_up_agreement();
    }

    pub(super) fn note_in_journal(&self, undo_id: Option<&str>) {
        let Record { statements, impact, confirmed_by, .. } = &self.record;
        self.surroundings.journal.note(|line| {
            line.rows.clear();
            for change in &impact.changes {
                let (table, rows) = (change.table.clone(), change.rows);
                line.rows.push(TableRows {
                    table,
                    inserted: rows.inserted,
                    updated: rows.updated,
                    deleted: rows.deleted,
                });
            }
            line.emptied = statements.iter().flat_map(|statement| statement.effects.emptied.clone()).collect();
            line.dropped = statements.iter().flat_map(|statement| statement.effects.dropped.clone()).collect();
            line.confirmed_by = confirmed_by.map(|approver| approver.name().to_owned());
            line.undoes.clone_from(&self.request.undoes);
            line.undo = undo_id.map(str::to_owned);
        });
    }

    pub(super) fn place(&self, database: &str) -> String {
        let Surroundings { server_name, config, .. } = self.surroundings;
        let addresses: Vec<String> = config.server.endpoints.iter().map(ToString::to_string).collect();
        format!("server {server_name} ({}), database {database}", addresses.join(", "))
    }

    /// Ties a confirmation to the call that it was given for.
    pub(super) fn fingerprint(&self, database: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        (database, &self.request.undoes).hash(&mut hasher);
        for step in self.request.steps.iter().filter_map(Step::as_sql) {
            (step.sql.trim(), step.params.iter().map(Param::text).collect::<Vec<_>>()).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// Which forms of CLUSTER, REINDEX and ALTER TYPE cannot run in one varies, and the server says so before it acts.
/// With a context, the complaint comes from inside a function, and so something has run.
pub(super) fn needs_no_transaction(step: &SqlStep, error: &Error) -> bool {
    step.command().form == Form::Utility && error.sqlstate() == Some("25001") && !error.fields.contains_key("context")
}

/// What to ask before anything runs, even as a dry run, if a superuser would run SQL that the guard could not read.
/// It includes the dangers that the text shows, to spare the person a second question.
pub(super) fn unconfirmed_dynamic_sql(
    session: &mut Session,
    request: &WriteRequest,
    config: &Config,
    gate: &Gate,
) -> Result<Option<Impact>> {
    let steps = &request.steps;
    if gate.allows_dynamic_sql() || !steps.iter().filter_map(Step::command).any(|command| command.dynamic_sql) {
        return Ok(None);
    }
    let mut transaction = session.read()?;
    if !transaction.can_be_superuser()? {
        return Ok(None);
    }
    let forecast = Forecast { steps, next: 0, preview: &Preview::default(), row_limit: config.policy.confirm_rows };
    let mut impact = Impact { is_forecast: true, ..Impact::default() };
    if !request.is_dry && forecast.text_is_alarming() {
        impact = forecast.impact(&mut transaction, Vec::new())?;
    }
    impact.concerns.insert(0, Concern::new(Loss::DynamicSql, ""));
    Ok(Some(impact))
}

pub(super) fn summary(impact: &Impact) -> String {
    let mut total = super::record::RowCounts::default();
    for change in &impact.changes {
        total.add(change.rows);
    }
    format!("{} rows inserted, {} updated and {} deleted", total.inserted, total.updated, total.deleted)
}
