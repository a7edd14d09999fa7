//! One transaction of a call: its steps are looked at and run, and then measured and judged together.

mod look_ahead;
mod previews;
mod step;
mod structure;
mod verdict;

use super::judge::{Concern, Gate};
use super::lock_turns::LockTurns;
use super::measure::Meter;
use super::observe::{CapturedUndo, Clues};
use super::progress::Progress;
use super::record::{Record, StatementRecord};
use super::request::{Step, Surroundings, WriteRequest};
use super::schema::{NeededPast, Past};
use super::undo;
use crate::catalog::preview::Preview;
use crate::catalog::roles::{self, Role};
use crate::db::{Batch, Session, WriteTransaction};
use crate::error::{Error, Result};
use crate::sql::command::{Command, Form};
use crate::sql::script::{Script, ScriptEntry};
use previews::Previews;
use std::ops::Range;
use std::time::Instant;

/// How to run a call. The engine corrects it when a try shows that it must.
pub struct RunPlan {
    pub script: Script,
    /// Where a dry run must end, since what follows needs a commit.
    pub dry_end: usize,
    /// What is known to need an agreement, each with the first step that must wait for it.
    pub known: Vec<(usize, Concern)>,
    pub looks_ahead: bool,
    pub phases: usize,
    /// A step changes the structure and commits as it goes, so that nothing can be measured.
    pub alters_outside_transaction: bool,
    /// An undo puts all tables back in one statement, not one after another.
    pub undoes_together: bool,
    /// What the phase changed on an earlier try, which its text did not show.
    pub needed_past: Option<NeededPast>,
    pub lock_turns: Option<LockTurns>,
}

pub enum PhaseOutcome {
    /// It may commit, or it is a dry run that has come to its end.
    Ready,
    /// The record's impact says why.
    NeedsAgreement,
    /// The look ahead stopped it to ask about an object that the call itself had created, so it must run again.
    StoppedNeedlessly,
    /// Its DDL changed more than we had described, so it must run again.
    LackedPast(NeededPast),
}

pub struct Phase<'a> {
    request: &'a WriteRequest,
    surroundings: &'a Surroundings<'a>,
    plan: &'a RunPlan,
    gate: &'a Gate<'a>,
    record: &'a mut Record,
    meter: Meter,
    previews: Previews,
    clues: Clues,
    /// None until the first step that could change it.
    past: Option<Past>,
    /// As the transaction found them. None unless roles may be changed, and can be read.
    roles: Option<Vec<Role>>,
    started: Instant,
    /// Concerns that no measurement shows.
    foreseen: Vec<Concern>,
    /// A step was left out or not reached, so the phase must not commit.
    is_cut_short: bool,
    /// Every row that was updated or deleted was announced with `expect_rows`.
    rows_were_expected: bool,
    pub range: Range<usize>,
    /// With this phase, as far as it has come.
    pub done: Progress,
    pub captured: Option<CapturedUndo>,
    /// The statement to run once this transaction, which has only judged it, is over.
    pub alone: Option<Step>,
    pub may_have_set_sequence: bool,
}

impl RunPlan {
    pub fn of(request: &WriteRequest) -> Self {
        let mut plan = Self {
            script: request.script.clone(),
            dry_end: request.steps.len(),
            known: Vec::new(),
            looks_ahead: true,
            phases: 0,
            alters_outside_transaction: false,
            undoes_together: false,
            needed_past: None,
            lock_turns: None,
        };
        plan.sum_up(request);
        plan
    }

    /// For when the script's phases have changed.
    pub fn sum_up(&mut self, request: &WriteRequest) {
        let is_unmeasured = |(entry, command): (&ScriptEntry, &Command)| {
            entry.stands_alone && (command.changes_structure || command.form == Form::Procedure)
        };
        self.alters_outside_transaction = self.script.entries.iter().zip(request.commands()).any(is_unmeasured);
        self.phases = self.script.count_phases();
    }

    /// The steps of the transaction that follows `next` committed ones.
    pub fn range_from(&self, request: &WriteRequest, next: usize) -> Range<usize> {
        if request.is_dry || request.steps.is_empty() { 0..self.dry_end } else { self.script.phase_from(next) }
    }
}

impl<'a> Phase<'a> {
    /// Begins the transaction of the phase that follows what `record` has done.
    pub fn begin<'s>(
        session: &'s mut Session,
        request: &'a WriteRequest,
        surroundings: &'a Surroundings<'a>,
        plan: &'a RunPlan,
        gate: &'a Gate<'a>,
        record: &'a mut Record,
    ) -> Result<(WriteTransaction<'s>, Self)> {
        let range = plan.range_from(request, record.done.next);
        let mut previews = Previews::new(request);
        let first = range.clone().next().map(|index| previews.request_for(request, index)).unwrap_or_default();
        let with_savepoint = range.clone().next().is_some_and(|index| step::wants_savepoint(request, index));
        let ask_first = |batch: &mut Batch, version| {
            first.ask(batch, version);
            plan.lock_turns.iter().for_each(|turns| turns.ask(batch));
        };
        let (mut transaction, mut meter, answers) =
            Meter::begin(session, &request.steps[range.clone()], &ask_first, with_savepoint)?;
        let preview = Preview::read(&answers)?;
        if preview.is_read_only && (transaction.facts().standby || !may_run_read_only(request)) {
            // A new connection looks for a server that suits target_session_attrs.
            transaction.close_connection_afterwards();
            return Err(read_only(transaction.facts().standby));
        }
        let clues = Clues::new(request, &preview, transaction.facts().sql_ascii, surroundings.config.policy.undo_rows);
        (record.tracks_counts, meter.tracks_counts) = (preview.tracks_counts, preview.tracks_counts);
        previews.remember(first, preview);
        let watches_roles = surroundings.config.limits.allow_admin.roles && transaction.facts().sees_roles;
        let roles = watches_roles.then(|| roles::all(&mut transaction)).transpose()?;
        let phase = Self {
            request,
            surroundings,
            plan,
            gate,
            done: record.done.clone(),
            record,
            meter,
            previews,
            clues,
            past: None,
            roles,
            started: Instant::now(),
            foreseen: plan.known.iter().map(|(_, concern)| concern.clone()).collect(),
            is_cut_short: false,
            rows_were_expected: request.steps.iter().any(|step| step.expect_rows.is_some()),
            range,
            captured: None,
            alone: None,
            may_have_set_sequence: false,
        };
        Ok((transaction, phase))
    }

    /// The id of the transaction in which its statements ran, once they have been measured.
    pub fn transaction_id(&self) -> Option<u64> {
        let id = self.meter.circumstances.as_ref()?.transaction;
        (id > 0 && self.alone.is_none()).then_some(id)
    }

    pub fn run(&mut self, transaction: &mut WriteTransaction) -> Result<PhaseOutcome> {
        let (request, script) = (self.request, &self.plan.script);
        if let Some(undoing) = request.undoing() {
            self.look_at_past(transaction, undoing.guess())?;
            let (files, together) = (&self.surroundings.memory.files, self.plan.undoes_together);
            let undone = undo::restore(transaction, &mut self.meter, &mut self.clues, undoing, files, together)?;
            self.record.undone = Some(undone);
        }
        self.done.settings.begin_phase(transaction, &script.settings)?;
        if let Some(outcome) = self.look_before_running(transaction)? {
            return Ok(outcome);
        }
        for index in self.range.clone() {
            self.record.failed_at = Some(index);
            let (entry, step) = (&script.entries[index], &request.steps[index]);
            for directive in &entry.directives {
                self.done.settings.follow(transaction, directive, entry.block.is_some(), request.is_dry)?;
            }
            if entry.stands_alone && !request.is_dry {
                self.alone = Some(self.as_it_runs_alone(transaction, entry, step)?);
                self.record.statements.push(StatementRecord::of(step.command()));
            } else if let Some(outcome) = self.take_step(transaction, index)? {
                return Ok(outcome);
            }
        }
        // The first commit is the last moment at which a no leaves nothing behind.
        let end = request.steps.len();
        let unmeasured = match (self.alone.is_some(), self.range.start == 0) {
            _ if request.is_dry => end..end,
            (true, true) => self.range.start..end,
            (true, false) => self.range.clone(),
            (false, true) => self.range.end..end,
            (false, false) => end..end,
        };
        let rest = self.forecast(transaction, unmeasured, true)?.impact;
        self.done.settings.end_phase(transaction)?;
        self.judge(transaction, rest)
    }
}

/// A call whose text names nothing to change is left to the server, which may have nothing against it.
fn may_run_read_only(request: &WriteRequest) -> bool {
    request.commands().all(|command| command.targets.is_empty() && !command.changes_structure)
        && request.undoing().is_none()
}

fn read_only(is_standby: bool) -> Error {
    let what = if is_standby { "This server is a standby" } else { "This role or database is read-only" };
    Error::new(crate::error::Kind::Sql, format!("{what}, so it takes no writes. Nothing was run")).with("sqlstate", "25006").hint(
        "Writes need a primary, and a role that is not read-only. After a failover, try again: the next call connects anew.",
    )
}
