//! Takes a write call to its end. It tries each phase, asks if it must and tries again, then commits or rolls back.

use super::judge::{self, Concern, Gate, GateReply, Impact, Loss, Verdict};
use super::lock_turns::LockTurns;
use super::observe::CapturedUndo;
use super::phase::{Phase, PhaseOutcome, RunPlan};
use super::progress::Progress;
use super::record::{Ending, Record, RowCounts};
use super::request::{Surroundings, WriteForm, WriteRequest};
use super::undo::Undoing;
use super::{blocking, builds, check, roles, undo};
use crate::audit::TableRows;
use crate::config::Limits;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::secrets::Outlet;
use crate::sql::command::{Form, Verb};
use crate::state::Lasts;
use std::ops::Range;

/// For one batch of many: the verdict on it in the light of them all.
pub(super) type JudgeBatch<'a> = &'a dyn Fn(&Impact) -> Verdict;

pub(super) struct Engine<'a> {
    request: &'a WriteRequest,
    surroundings: &'a Surroundings<'a>,
    plan: RunPlan,
    pub record: Record,
}

pub fn run(session: &mut Session, request: &WriteRequest, surroundings: &Surroundings) -> Record {
    let mut engine = Engine::new(request, surroundings);
    let mut known_ahead = Vec::new();
    let failed = |error| Ending::Failed(roles::without_passwords(error, &request.steps));
    engine.record.ending = engine.run(session, &mut known_ahead).unwrap_or_else(failed);
    session.keep_backend(false);
    if engine.plan.phases > 1 && engine.record.done.next > 0 {
        engine.note_in_journal(&engine.record.done, 0..request.steps.len());
    }
    blocking::conclude_dry_run(session, &request.review_items(), &mut engine.record, known_ahead);
    engine.record
}

impl<'a> Engine<'a> {
    pub fn new(request: &'a WriteRequest, surroundings: &'a Surroundings<'a>) -> Self {
        Self { request, surroundings, plan: RunPlan::of(request), record: Record::default() }
    }

    fn run(&mut self, session: &mut Session, known_ahead: &mut Vec<Concern>) -> Result<Ending> {
        let request = self.request;
        for index in (0..request.steps.len()).filter(|_| !request.is_script()) {
            check::check_step(request, index, self.surroundings.config)
                .inspect_err(|_| self.record.failed_at = Some(index))?;
        }
        if request.undoing().is_some_and(Undoing::changes_structure) && !self.surroundings.config.policy.allow_ddl {
            return Err(check::ddl_is_off("This undo"));
        }
        if request.steps.is_empty() && request.is_script() {
            return Ok(if request.is_dry { Ending::DryRun } else { Ending::Committed });
        }
        let pins = session.pins()?;
        for (index, step) in request.steps.iter().enumerate() {
            pins.check(&step.statement).inspect_err(|_| self.record.failed_at = Some(index))?;
        }
        let mut gate = self.gate(request.fingerprint(session.database()))?;
        if let Some(progress) = gate.paused_at.take().filter(|_| !request.is_dry) {
            self.record.done = progress;
        }
        if self.record.done.next == 0 && gate.applies() {
            *known_ahead = blocking::long_locks(session, &request.review_items())?;
        }
        known_ahead.extend(request.concerns.iter().filter(|_| gate.applies()).cloned());
        self.plan.known.extend(known_ahead.iter().filter(|_| !request.is_dry).map(|concern| (0, concern.clone())));
        if let Some(first) = check::unchecked_for_superuser(session, &request.steps)?.first() {
            self.plan.known.push((*first, Concern::new(Loss::DynamicSql, "")));
        }
        if let Some((line, name)) = request.script.temporary_over_commit.as_ref().filter(|_| !request.is_dry)
            && session.read()?.facts().pooled
        {
            let message = format!("Behind a pooler the temporary {name} is gone after a commit. Nothing was run");
            return Err(Error::refused(message).with("line", *line).hint("Use an ordinary table, or one transaction."));
        }
        blocking::limit_dry_run(session, request);
        loop {
            match self.try_phase(session, &gate, None)? {
                Some(Ending::Committed) if self.record.done.next < request.steps.len() => self.report_commit(session),
                Some(ending) => return Ok(ending),
                None => {
                    if let Some(ending) = self.ask(session, &mut gate)? {
                        return Ok(ending);
                    }
                }
            }
        }
    }

    pub fn gate(&self, call: u64) -> Result<Gate<'a>> {
        let Surroundings { config, memory, caller, .. } = *self.surroundings;
        Gate::new(caller, &memory.files, call, config, self.request.token.as_deref())
    }

    /// Ends the next phase. None if it was rolled back for want of confirmation. No transaction stays open.
    pub fn try_phase(
        &mut self,
        session: &mut Session,
        gate: &Gate,
        judge_batch: Option<JudgeBatch>,
    ) -> Result<Option<Ending>> {
        let (request, script) = (self.request, &self.plan.script);
        let range = self.plan.range_from(request, self.record.done.next);
        session.terms.isolation = if request.is_dry { script.isolation } else { script.isolation_of(range.clone()) };
        session.terms.allows_dynamic_sql = gate.allows_dynamic_sql();
        self.plan.lock_turns = LockTurns::of(request, script, range);
        loop {
            session.keep_backend(self.plan.phases > 1 && !request.is_dry);
            match self.run_phase(session, gate, judge_batch) {
                Ok(PhaseOutcome::Ready) => {
                    return Ok(Some(if self.request.is_dry { Ending::DryRun } else { Ending::Committed }));
                }
                Ok(PhaseOutcome::NeedsAgreement) => return Ok(None),
                Ok(PhaseOutcome::StoppedNeedlessly) => self.plan.looks_ahead = false,
                Ok(PhaseOutcome::LackedPast(needed)) => self.plan.needed_past = Some(needed),
                Err(error) if self.plan.lock_turns.as_mut().is_some_and(|turns| turns.pause_after(&error, session)) => {
                }
                Err(error) if self.can_work_around(&error) => self.plan.sum_up(self.request),
                Err(error) => return Err(error),
            }
            if self.record.done.next == 0 {
                session.notices().clear();
            }
        }
    }

    fn run_phase(
        &mut self,
        session: &mut Session,
        gate: &Gate,
        judge_batch: Option<JudgeBatch>,
    ) -> Result<PhaseOutcome> {
        let Record { done, confirmed_by, exposes_secret, .. } = std::mem::take(&mut self.record);
        self.record = Record { done, confirmed_by, exposes_secret, ..Record::default() };
        let (database, watch) = (session.database().to_owned(), session.watch().clone());
        let (mut transaction, mut phase) =
            Phase::begin(session, self.request, self.surroundings, &self.plan, gate, &mut self.record)?;
        let Limits { lock_timeout, statement_timeout, .. } = transaction.write_limits();
        let lock_limit = lock_timeout.into_iter().chain(statement_timeout).min();
        if let Some(turns) = &self.plan.lock_turns {
            watch.expect_waits_up_to(turns.last_wait(lock_limit));
        }
        let mut outcome = phase.run(&mut transaction);
        self.surroundings.journal.note(|line| line.transaction_id = phase.transaction_id());
        let Phase { mut done, range, captured, alone, may_have_set_sequence, .. } = phase;
        self.plan.lock_turns.iter_mut().for_each(|turns| turns.limit_to(lock_limit));
        if let (Ok(PhaseOutcome::Ready), Some(judge), false) = (&outcome, judge_batch, self.request.is_dry) {
            match judge(&self.record.impact) {
                Verdict::Ask => outcome = Ok(PhaseOutcome::NeedsAgreement),
                verdict => self.record.confirmed_by = verdict.approver(),
            }
        }
        if let (Ok(PhaseOutcome::Ready), Some(captured), false) = (&outcome, captured, self.request.is_dry) {
            outcome = transaction.while_kept_alive(|| self.store_undo(captured, &mut done, gate, &database));
        }
        if !matches!(outcome, Ok(PhaseOutcome::Ready)) || self.request.is_dry {
            if may_have_set_sequence && !outcome.as_ref().is_err_and(|error| error.kind == Kind::Connection) {
                self.record.surviving_sequences = super::measure::used_sequences(&mut transaction).unwrap_or_default();
            }
            transaction.rollback();
            if matches!(outcome, Ok(PhaseOutcome::Ready)) {
                done.not_tried.extend(range.end..self.request.steps.len());
                self.note_in_journal(&done, range);
                self.record.done = done;
            }
            return outcome;
        }
        (done.next, done.phases) = (range.end, done.phases + 1);
        self.note_in_journal(&done, range.clone());
        let before_commit = || gate.use_up_agreement().and_then(|()| self.surroundings.journal.before_commit());
        let committed = match alone {
            None => transaction.commit(before_commit),
            Some(step) => {
                transaction.rollback();
                self.record.failed_at = Some(range.start);
                session.settings_outside_transaction = done.settings.for_session();
                builds::run_outside_transaction(session, &step.statement, before_commit)
            }
        };
        self.remember(&committed, &done, gate, &database);
        committed?;
        (self.record.done, self.record.failed_at, self.plan.looks_ahead) = (done, None, true);
        self.plan.needed_past = None;
        Ok(PhaseOutcome::Ready)
    }

    /// This comes before COMMIT, so that no crash can leave a write without its undo. If it fails, the write is judged
    /// again as one that has none.
    fn store_undo(
        &mut self,
        captured: CapturedUndo,
        done: &mut Progress,
        gate: &Gate,
        database: &str,
    ) -> Result<PhaseOutcome> {
        let stored = undo::store(captured, self.request, self.surroundings, database);
        self.record.undo_is_temporary = matches!(stored, Ok((_, Lasts::WhileProcessLives)));
        done.undo = Some(stored.map(|(id, _)| id).map_err(|error| format!("Its rows could not be kept: {error}")));
        let Some(Err(reason)) = &done.undo else { return Ok(PhaseOutcome::Ready) };
        self.record.impact.no_undo = Some(reason.clone());
        judge::add_row_concerns(&mut self.record.impact, self.surroundings.config.policy.confirm_rows, None)?;
        Ok(if gate.verdict(&self.record.impact, false) == Verdict::Ask {
            PhaseOutcome::NeedsAgreement
        } else {
            PhaseOutcome::Ready
        })
    }

    /// Brings the history and the log up to date once a commit has been tried.
    fn remember(&self, committed: &Result<()>, done: &Progress, gate: &Gate, database: &str) {
        let Surroundings { memory, journal, .. } = self.surroundings;
        let undo = done.undo.clone().filter(|_| done.undo != self.record.done.undo);
        let undo = match (committed, undo) {
            (Ok(()), undo) => undo,
            // Its file stays: an undo asks the server whether its write was committed.
            (Err(error), _) if error.kind == Kind::OutcomeUnknown => Some(Err("Its outcome is unknown".to_owned())),
            (Err(_), Some(Ok(id))) => return undo::forget(&memory.files, &id),
            (Err(_), _) => return,
        };
        match self.request.undoing() {
            None => {
                // A later phase's undo leads on to that of the earlier ones.
                if let (Some(Ok(_)), Some(Ok(earlier))) = (&undo, &self.record.done.undo) {
                    memory.history.remove(earlier);
                }
                undo.into_iter().for_each(|undo| memory.history.add(undo));
            }
            Some(undoing) if committed.is_ok() => {
                memory.history.remove(&undoing.header.id);
                for (header, undone) in undoing.headers().zip(self.record.undone.iter().cycle()) {
                    undo::use_up(&memory.files, &header.id, undone);
                }
            }
            Some(_) => {}
        }
        // Batches get one line between them.
        if committed.is_ok() && gate.judges_counts {
            journal.log_commit(&self.surroundings.place(database), &summary(&self.record.impact));
        }
    }

    fn report_commit(&self, session: &Session) {
        let last_line = self.plan.script.entries[self.record.done.next - 1].last_line;
        let summary = format!("The script is committed up to line {last_line}.");
        self.surroundings.caller.report_status(&summary);
        session.watch().between_commits(summary);
    }

    /// Some statements show only to the server that they must be run in another way. Returns whether the plan has
    /// been changed for one, so that the phase is worth another try.
    fn can_work_around(&mut self, error: &Error) -> bool {
        let (request, code) = (self.request, error.sqlstate().unwrap_or_default());
        if request.undoing().is_some() {
            return undo::may_succeed_together(error) && !std::mem::replace(&mut self.plan.undoes_together, true);
        }
        let Some(index) = self.record.failed_at else { return false };
        let (step, entry) = (&request.steps[index], &mut self.plan.script.entries[index]);
        let is_single =
            matches!(request.form, WriteForm::Single) && check::stands_alone(request, step) && !request.is_dry;
        // With a context, the complaint comes from inside a function.
        let is_about_statement = !error.fields.contains_key("context");
        match code {
            _ if self.record.added_to_statement && is_about_statement && may_be_our_doing(code, request.is_dry) => {
                !std::mem::replace(&mut entry.runs_as_written, true)
            }
            // Which forms of CLUSTER, REINDEX and ALTER TYPE cannot run in a transaction varies with the version.
            "25001"
                if (request.is_script() || is_single) && is_about_statement && step.command().form == Form::Utility =>
            {
                !std::mem::replace(&mut entry.stands_alone, true)
            }
            "2D000" | "25001" if (request.is_script() || is_single) && step.command().verb == Verb::Call => {
                // TimescaleDB's procedure only works a view out again.
                if step.command().functions.first().is_none_or(|name| name != "refresh_continuous_aggregate") {
                    let concern = Concern::new(Loss::Uncounted, "whatever the procedure commits by itself");
                    self.plan.known.push((index, concern));
                }
                self.surroundings.config.policy.allow_ddl && !std::mem::replace(&mut entry.stands_alone, true)
            }
            _ if !request.is_script() => false,
            "55006" => !std::mem::replace(&mut entry.needs_settled_constraints, true),
            "55P04" if request.is_dry => std::mem::replace(&mut self.plan.dry_end, index) != index,
            "55P04" => self.plan.script.commit_enum_values_before(self.record.done.next, index),
            _ => false,
        }
    }

    /// Asks about the record's impact. None if the answer is yes.
    pub fn ask(&mut self, session: &mut Session, gate: &mut Gate) -> Result<Option<Ending>> {
        // The rollback has brought back whatever was dropped or emptied, so now it can be counted.
        if self.record.impact.concerns.iter().any(|concern| concern.table.is_some() && concern.size.is_none()) {
            judge::add_table_sizes(&mut self.record.impact, &mut session.read()?)?;
        }
        session.release();
        let Record { impact, done, .. } = &self.record;
        self.note_in_journal(
            &Progress { changes: impact.changes.clone(), ..done.clone() },
            0..self.request.steps.len(),
        );
        let (place, outlet) =
            (self.surroundings.place(session.database()), Outlet::new(&self.surroundings.config.masks));
        match gate.ask(impact, &judge::question(&place, self.request, done.next, impact, outlet), done)? {
            GateReply::Yes if done.next == 0 => session.notices().clear(),
            GateReply::Yes => {}
            GateReply::Token(token) => return Ok(Some(Ending::NeedsConfirmation { token })),
            GateReply::Later => return Ok(Some(Ending::Asked)),
        }
        Ok(None)
    }

    /// The line of one commit of several has only what that adds, or the file would grow with the square of their number.
    pub fn note_in_journal(&self, done: &Progress, steps: Range<usize>) {
        let nothing = Progress::default();
        let earlier = if steps.start > 0 { &self.record.done } else { &nothing };
        self.surroundings.journal.note(|line| {
            if self.request.is_script() {
                line.sql = self.request.steps[steps].iter().map(|step| step.sql.clone()).collect();
            }
            line.rows.clear();
            // A table keeps its place in the list.
            for (at, change) in done.changes.iter().enumerate() {
                let rows = change.rows.since(earlier.changes.get(at).map(|it| it.rows).unwrap_or_default());
                let RowCounts { inserted, updated, deleted } = rows;
                line.rows.extend((rows.total() > 0).then(|| TableRows {
                    table: change.table.clone(),
                    inserted,
                    updated,
                    deleted,
                }));
            }
            let added = |all: &[String], earlier: &[String]| {
                all.iter().filter(|it| earlier.binary_search(it).is_err()).cloned().collect()
            };
            line.emptied = added(&done.effects.emptied, &earlier.effects.emptied);
            line.dropped = added(&done.effects.dropped, &earlier.effects.dropped);
            line.confirmed_by = self.record.confirmed_by.map(|approver| approver.name().to_owned());
            line.undoes = self.request.undoing().map(|undoing| undoing.header.id.clone());
            line.undo = done.undo.clone().and_then(std::result::Result::ok);
        });
    }
}

/// Whether a statement might have succeeded without what we added to its RETURNING clause. That can break a SELECT
/// policy, be unsupported, fill temporary files, or meet a value that cannot be printed.
fn may_be_our_doing(sqlstate: &str, is_dry: bool) -> bool {
    let classes = ["42", "0A", "XX", "534", "54", if is_dry { "22" } else { "22021" }, "22P05"];
    classes.iter().any(|class| sqlstate.starts_with(class))
}

pub(super) fn summary(impact: &Impact) -> String {
    let mut total = RowCounts::default();
    for change in &impact.changes {
        total.add(change.rows);
    }
    format!("{} rows inserted, {} updated and {} deleted", total.inserted, total.updated, total.deleted)
}
