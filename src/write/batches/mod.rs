//! Runs an UPDATE or DELETE over one range of its table's key at a time. Each batch takes the course of any write,
//! except that its rows are judged together with all the others'.

mod forecast;
mod keys;
mod position;
mod standbys;

pub(super) use position::Positions;

use super::blocking;
use super::engine::{Engine, summary};
use super::judge::{Concern, Gate, Impact, Loss, Verdict};
use super::record::{Ending, Record, StatementRecord, TableChange, add_change};
use super::request::{Step, Surroundings, WriteForm, WriteRequest};
use super::{check, secrecy};
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::secrets::Outlet;
use forecast::BatchesForecast;
use keys::{Key, KeyedTable};
use position::Position;
use standbys::Pace;
use std::time::Duration;

pub(super) const NO_UNDO: &str = "Batches commit one by one, and their old rows are not kept";

#[derive(Clone, Copy)]
pub struct Batching<'a> {
    /// At least 1.
    pub size: u64,
    pub resume: Option<&'a str>,
}

/// What one call did.
#[derive(Default)]
pub struct Batched {
    /// The sum of its batches. In a dry run, the first batch.
    pub record: Record,
    pub batches: u64,
    /// The statement's rows in the calls that this one resumed.
    pub earlier_rows: u64,
    /// In a dry run: what all the batches would change, as far as can be told.
    pub whole: Vec<TableChange>,
    /// For standbys to catch up.
    pub waited: Duration,
    position: Position,
}

struct BatchedRun<'a> {
    /// The call as it was given. It asks the questions, and holds the sum of the batches.
    call: Engine<'a>,
    request: &'a WriteRequest,
    surroundings: &'a Surroundings<'a>,
    batching: Batching<'a>,
    outcome: Batched,
}

pub fn run(session: &mut Session, request: &WriteRequest, batching: Batching, surroundings: &Surroundings) -> Batched {
    let mut walk = BatchedRun {
        call: Engine::new(request, surroundings),
        request,
        surroundings,
        batching,
        outcome: Batched::default(),
    };
    blocking::limit_dry_run(session, request);
    let ending = walk.run(session).unwrap_or_else(Ending::Failed);
    let mut batched = walk.finish(ending, session);
    blocking::conclude_dry_run(session, &request.review_items(), &mut batched.record, Vec::new());
    batched
}

impl Batched {
    /// Adds to the call's error how far it came, and how to go on.
    pub fn explain(&self, error: Error) -> Error {
        self.position.explain(error)
    }
}

impl BatchedRun<'_> {
    fn run(&mut self, session: &mut Session) -> Result<Ending> {
        let (request, &Surroundings { config, memory, caller, .. }) = (self.request, self.surroundings);
        let step = &request.steps[0];
        self.outcome.record.failed_at = Some(0);
        check::check_step(request, 0, config)?;
        // A yes to the statement as one transaction, which could be undone, is no yes to batches.
        let call = !request.fingerprint(session.database());
        let mut gate = self.call.gate(call)?;
        let database = session.database().to_owned();
        let mut transaction = session.read()?;
        transaction.facts().pins.check(&step.statement)?;
        let keyed = KeyedTable::of(&mut transaction, step)?;
        let table = position::table_mark(self.surroundings.server_name, &database, keyed.table.oid);
        // An answer goes on where its question was asked, in whichever process.
        let asked_at = gate.paused_at.take().and_then(|progress| progress.resume);
        let resume = asked_at.as_deref().or(self.batching.resume);
        let mut position = memory.batches.start(call, table, keyed.table.key().len(), resume)?;
        let secrets = secrecy::masked_columns(&mut transaction, &config.masks, &keyed.table)?;
        position.hides_key = keyed.table.key().iter().any(|column| secrets.contains(&column.name));
        gate.take_up(&position.agreement);
        (self.outcome.earlier_rows, self.outcome.position) = (position.rows, position);
        let Some(last) = keyed.last_key(&mut transaction)? else {
            return Ok(if request.is_dry { Ending::DryRun } else { Ending::Committed });
        };

        let mut forecast = self.look_ahead(session, &gate, &keyed, &last)?;
        let mut pace = Pace::default();
        loop {
            let after = self.outcome.position.after.clone();
            let end = keyed.range_end(&mut session.read()?, after.as_ref(), &last, self.batching.size)?;
            let (is_last, end) = (end.is_none(), end.unwrap_or_else(|| last.clone()));
            let batch = keyed.confined(after.as_ref(), &end, &config.limits_with(session.terms.timeout))?;
            let (ending, impact) = self.try_batch(session, &gate, &forecast, batch, end, is_last)?;
            match ending {
                Some(Ending::Committed) if !is_last => {
                    caller.report_status(&self.outcome.position.summary());
                    pace.wait_for_standbys(session, caller, &mut self.outcome.waited)?;
                }
                Some(ending) => return Ok(ending),
                None => {
                    // Other sessions may have added rows since they were counted.
                    if self.outcome.batches > 0 {
                        forecast = self.look_ahead(session, &gate, &keyed, &last)?;
                    }
                    let whole = forecast.with_batch(&self.outcome.position.changes, &impact, is_last);
                    self.call.record.impact = self.as_question(whole);
                    let position = &self.outcome.position;
                    self.call.record.done.resume = position.has_begun().then(|| position.token());
                    if let Some(ending) = self.call.ask(session, &mut gate)? {
                        return Ok(ending);
                    }
                }
            }
        }
    }

    fn look_ahead(
        &self,
        session: &mut Session,
        gate: &Gate,
        keyed: &KeyedTable,
        last: &Key,
    ) -> Result<BatchesForecast> {
        if !gate.applies() && !self.request.is_dry {
            return Ok(BatchesForecast::default());
        }
        let (config, position) = (self.surroundings.config, &self.outcome.position);
        let rest = keyed.confined(position.after.as_ref(), last, &config.limits_with(session.terms.timeout))?;
        BatchesForecast::new(&mut session.read()?, rest, &position.changes, config.policy.confirm_rows)
    }

    /// No ending if it was rolled back for want of confirmation. The impact is the batch's own.
    fn try_batch(
        &mut self,
        session: &mut Session,
        gate: &Gate,
        forecast: &BatchesForecast,
        step: Step,
        end: Key,
        is_last: bool,
    ) -> Result<(Option<Ending>, Impact)> {
        let (is_dry, &Surroundings { config, memory, .. }) = (self.request.is_dry, self.surroundings);
        let position = &mut self.outcome.position;
        position.hides_key |= end.iter().any(|value| Outlet::new(&config.masks).text(value) != value.as_str());
        position.agreement = gate.agreement();
        let before = position.clone();
        let judge = |batch: &Impact| {
            let verdict = forecast.verdict(gate, forecast.with_batch(&before.changes, batch, is_last));
            if verdict != Verdict::Ask {
                // This stands if the worker is given up during COMMIT.
                let mut committing = before.clone();
                committing.unsure = Some(end.clone());
                memory.batches.keep(&committing);
            }
            verdict
        };
        let request = WriteRequest { is_dry, ..WriteRequest::new(WriteForm::Batch, vec![step])? };
        let mut engine = Engine::new(&request, self.surroundings);
        session.watch().between_commits(before.summary());
        let ending = engine.try_phase(session, &gate.for_batch(is_last && before.changes.is_empty()), Some(&judge));
        let mut batch = engine.record;
        let impact = std::mem::take(&mut batch.impact);
        match &ending {
            Ok(Some(Ending::Committed)) => self.add_batch(batch, &impact, end),
            Ok(Some(_)) => {
                let whole = forecast.with_batch(&before.changes, &impact, is_last);
                batch.would_ask = forecast.verdict(gate, whole.clone()) == Verdict::Ask;
                (self.outcome.whole, batch.impact) = (whole.changes.clone(), self.as_question(whole));
                self.outcome.record = batch;
            }
            Ok(None) => {}
            Err(error) => {
                self.outcome.position.unsure = (error.kind == Kind::OutcomeUnknown).then_some(end);
                self.outcome.record.exposes_secret |= batch.exposes_secret;
                self.outcome.record.surviving_sequences = batch.surviving_sequences;
            }
        }
        if !is_dry {
            memory.batches.keep(&self.outcome.position);
        }
        session.watch().between_commits(self.outcome.position.summary());
        let ending = ending.map_err(|mut error| {
            // It would point into our text, not the caller's.
            error.fields.shift_remove("position");
            error
        })?;
        Ok((ending, impact))
    }

    fn add_batch(&mut self, mut batch: Record, impact: &Impact, end: Key) {
        let Batched { record, batches, position, .. } = &mut self.outcome;
        let statement = batch.statements.pop().expect("a batch is one statement");
        *batches += 1;
        position.after = Some(end);
        position.rows += statement.written.rows_affected;
        for change in &impact.changes {
            add_change(&mut position.changes, change.clone());
            add_change(&mut record.impact.changes, change.clone());
            add_change(&mut record.done.changes, change.clone());
        }
        record.confirmed_by = batch.confirmed_by.or(record.confirmed_by);
        record.done.undo = batch.done.undo.or(record.done.undo.take());
        record.uncounted = batch.uncounted;
        let Some(sum) = record.statements.first_mut() else { return record.statements.push(statement) };
        sum.written.rows_affected += statement.written.rows_affected;
        for change in statement.effects.other_tables.into_iter().flatten() {
            add_change(sum.effects.other_tables.get_or_insert_default(), change);
        }
    }

    fn as_question(&self, mut whole: Impact) -> Impact {
        let mut detail = format!("up to {} rows", self.batching.size);
        if self.outcome.position.rows > 0 {
            detail += &format!(" ({} are committed already)", self.outcome.position.rows);
        }
        whole.add_concern(Concern::new(Loss::InBatches, "").part("", detail));
        whole
    }

    fn finish(mut self, ending: Ending, session: &Session) -> Batched {
        let Surroundings { memory, journal, .. } = self.surroundings;
        let Batched { record, position, batches, .. } = &mut self.outcome;
        if matches!(ending, Ending::Committed) {
            (position.is_finished, position.is_closed) = (true, !session.watch().is_cancelled());
            memory.batches.keep(position);
        }
        if record.statements.is_empty() {
            record.statements.push(StatementRecord::of(self.request.steps[0].command()));
        }
        // However the call ended, its last line holds what it committed.
        if !self.request.is_dry {
            self.call.record.confirmed_by = record.confirmed_by;
            self.call.note_in_journal(&record.done, 0..0);
        }
        // A lone batch has logged itself.
        if *batches > 1 || (*batches == 1 && !position.is_finished) {
            let place = self.surroundings.place(session.database());
            journal.log_commit(&place, &format!("{} in {batches} batches", summary(&record.impact)));
        }
        if matches!(ending, Ending::NeedsConfirmation { .. }) {
            record.impact = self.call.record.impact;
        }
        record.ending = ending;
        self.outcome
    }
}
