//! Takes a script through the pipeline, one phase at a time, with one question for all of them.

mod looks;
mod own;
mod phase;
mod settings;
mod verdict;

use super::attempt::{CHANGED_STRUCTURE, Verdict};
use super::judge::{self, Concern, Gate, Loss};
use super::measure::Meter;
use super::pipeline::{Pipeline, Surroundings, WriteRequest};
use super::record::{Ending, Record, StatementEffects, StatementRecord, TableChange};
use super::step::{SqlStep, Step};
use super::{blocking, builds, check};
use crate::config::Config;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::review::Item;
use crate::sql::guard::Statement;
use crate::sql::script::{Entry, Refusal, Script};
use own::OwnObjects;
use phase::Phase;
use settings::Settings;
use std::ops::Range;
use std::sync::Mutex;

const SHORT_SCRIPT: usize = 10;
const KEPT_NO_ROWS: &str = "A script keeps no old rows; pg_execute_transaction does";

pub struct ScriptRecord {
    /// Its one statement stands for the whole script.
    pub record: Record,
    /// How many statements have been committed, from the first on, and in how many phases.
    pub committed: usize,
    pub phases: usize,
    /// The statements that a dry run left out.
    pub not_tried: Vec<usize>,
}

/// What the phases so far have done.
#[derive(Clone, Default)]
struct Progress {
    next: usize,
    phases: usize,
    settings: Settings,
    own: OwnObjects,
    changes: Vec<TableChange>,
    effects: StatementEffects,
    changed_structure: bool,
    not_tried: Vec<usize>,
}

/// The script whose later phase awaits an answer, by its fingerprint. The answer must not run the earlier ones again.
#[derive(Default)]
pub struct PausedScript(Mutex<Option<(u64, Progress)>>);

struct ScriptRun<'a> {
    pipeline: Pipeline<'a>,
    script: &'a mut Script,
    done: Progress,
    /// Where a dry run must end, since what follows needs a commit.
    dry_end: usize,
    /// A forecast stopped the phase for what turned out to be the script's own.
    distrusts_forecast: bool,
    /// What is known to need an agreement, each with the first statement that must wait for it.
    known: Vec<(usize, Concern)>,
}

/// Adds to `refusals` what the write tools refuse beyond the guard.
pub fn steps(statements: Vec<Statement>, script: &Script, config: &Config, refusals: &mut Vec<Refusal>) -> Vec<Step> {
    let mut steps = Vec::new();
    for (statement, entry) in statements.into_iter().zip(&script.entries) {
        let step = step_of(statement);
        if let Err(error) = check::check_text(&step, config) {
            refusals.push(Refusal { line: entry.line, error });
        }
        steps.push(Step::Sql(Box::new(step)));
    }
    steps
}

/// The statements with dynamic SQL, if the role is one that may not run it without a person's yes.
pub fn unchecked_for_superuser(session: &mut Session, steps: &[Step]) -> Result<Vec<usize>> {
    let is_dynamic = |index: &usize| steps[*index].command().is_some_and(|command| command.dynamic_sql);
    let dynamic: Vec<usize> = (0..steps.len()).filter(is_dynamic).collect();
    Ok(if !dynamic.is_empty() && session.read()?.can_be_superuser()? { dynamic } else { Vec::new() })
}

pub fn review_items<'a>(steps: &'a [Step], script: &Script) -> Vec<Item<'a>> {
    let item = |(step, entry): (&'a SqlStep, &Entry)| Item {
        line: entry.line,
        statement: &step.statement,
        begins_transaction: entry.starts_phase,
    };
    steps.iter().filter_map(Step::as_sql).zip(&script.entries).map(item).collect()
}

pub fn run(
    session: &mut Session,
    request: &WriteRequest,
    script: &mut Script,
    surroundings: &Surroundings,
) -> ScriptRecord {
    let pipeline = Pipeline { request, surroundings, record: Record::default() };
    let dry_end = request.steps.len();
    let mut run = ScriptRun {
        pipeline,
        script,
        done: Progress::default(),
        dry_end,
        distrusts_forecast: false,
        known: Vec::new(),
    };
    let mut long_locks = Vec::new();
    let ending = run.run(session, &mut long_locks).unwrap_or_else(Ending::Failed);
    let ScriptRun { pipeline: Pipeline { mut record, .. }, done, .. } = run;
    record.undo = done.why_no_undo().map(Err);
    (record.ending, record.statements) = (ending, done.summary());
    blocking::conclude_dry_run(session, &review_items(&request.steps, script), &mut record, long_locks);
    let committed = if request.is_dry { 0 } else { done.next };
    ScriptRecord { record, committed, phases: done.phases, not_tried: done.not_tried }
}

impl ScriptRun<'_> {
    fn run(&mut self, session: &mut Session, long_locks: &mut Vec<Concern>) -> Result<Ending> {
        let (request, Surroundings { config, memory, caller, .. }) =
            (self.pipeline.request, self.pipeline.surroundings);
        let call = self.pipeline.fingerprint(session.database());
        let mut gate =
            Gate::new(*caller, &memory.questions, call, config.confirm_destructive, request.token.as_deref())?;
        if gate.has_agreement()
            && !request.is_dry
            && let Some((_, done)) = lock(&memory.paused_script.0).take_if(|(paused, _)| *paused == call)
        {
            self.done = done;
        }
        if self.done.next == 0 {
            *long_locks = blocking::long_locks(session, &review_items(&request.steps, self.script), &gate)?;
        }
        self.known.extend(long_locks.iter().filter(|_| !request.is_dry).map(|concern| (0, concern.clone())));
        if let Some(first) = unchecked_for_superuser(session, &request.steps)?.first() {
            self.known.push((*first, Concern::new(Loss::DynamicSql, "")));
        }
        session.terms.isolation = self.script.isolation;
        blocking::limit_dry_run(session, request);
        let ending = self.run_phases(session, &mut gate);
        match &ending {
            _ if request.is_dry => {}
            Ok(Ending::NeedsConfirmation { .. } | Ending::Asked) if self.done.next > 0 => {
                *lock(&memory.paused_script.0) = Some((call, self.done.clone()));
            }
            _ if self.done.next > 0 => gate.use_up_agreement(),
            _ => {}
        }
        ending
    }

    fn run_phases(&mut self, session: &mut Session, gate: &mut Gate) -> Result<Ending> {
        let request = self.pipeline.request;
        while self.done.next < request.steps.len() {
            let range = if request.is_dry { 0..self.dry_end } else { self.script.phase_from(self.done.next) };
            session.terms.allows_dynamic_sql = gate.allows_dynamic_sql();
            let verdict = self.try_phase(session, gate, range);
            if let Some(last) = self.script.entries[..self.done.next].last().filter(|_| !request.is_dry) {
                self.report_commit(session, last.last_line);
            }
            match verdict {
                Ok(Verdict::GoAhead) => continue,
                Ok(Verdict::Stop) if gate.approval(&self.pipeline.record.impact, false).is_some() => {
                    self.distrusts_forecast = true;
                }
                Ok(Verdict::Stop) => {
                    if let Some(ending) = self.ask(session, gate)? {
                        return Ok(ending);
                    }
                }
                Err(error) if self.can_work_around(&error) => {}
                Err(error) => return Err(error),
            }
            if self.done.next == 0 {
                session.notices().clear();
            }
        }
        Ok(if request.is_dry { Ending::DryRun } else { Ending::Committed })
    }

    fn report_commit(&self, session: &Session, last_line: usize) {
        if self.done.next < self.script.entries.len() {
            let summary = format!("The script is committed up to line {last_line}.");
            self.pipeline.surroundings.caller.report_status(&summary);
            session.watch().between_commits(summary);
        }
    }

    /// No transaction stays open. A dry run is one phase.
    fn try_phase(&mut self, session: &mut Session, gate: &Gate, range: Range<usize>) -> Result<Verdict> {
        let Pipeline { request, surroundings, record } = &mut self.pipeline;
        let (request, surroundings) = (*request, *surroundings);
        *record =
            Record { confirmed_by: record.confirmed_by, exposes_secret: record.exposes_secret, ..Record::default() };
        let (mut transaction, meter, preview) = Meter::begin_script(session, &request.steps[range.clone()])?;
        let mut phase = Phase::new(request, self.script, surroundings, gate, meter, record, self.done.clone());
        (phase.tracks_counts, phase.looks_ahead) = (preview.tracks_counts, !self.distrusts_forecast);
        phase.known = &self.known;
        let verdict = phase.run(&mut transaction, range.clone());
        let Phase { mut done, may_have_set_sequence, alone, .. } = phase;
        let commits = matches!(verdict, Ok(Verdict::GoAhead)) && !request.is_dry;
        if !commits {
            if may_have_set_sequence && verdict.is_ok() {
                record.surviving_sequences = Meter::used_sequences(&mut transaction).unwrap_or_default();
            }
            transaction.rollback();
            if matches!(verdict, Ok(Verdict::GoAhead)) {
                done.not_tried.extend(range.end..request.steps.len());
                self.done = Progress { next: request.steps.len(), ..done };
                self.note_in_journal(&self.done.clone());
            }
            return verdict;
        }
        self.note_in_journal(&done);
        let outcome = match &alone {
            Some(step) => {
                transaction.rollback();
                self.pipeline.record.failed_at = Some(range.start);
                session.settings_outside_transaction = done.settings.for_session();
                builds::run_outside_transaction(session, &step.statement, || surroundings.journal.before_commit())
            }
            None => transaction.commit(|| surroundings.journal.before_commit()),
        };
        let undo = done.why_no_undo().filter(|_| self.done.why_no_undo().is_none()).map(Err);
        self.pipeline.remember(&outcome, gate, undo, session.database());
        outcome?;
        self.done = Progress { next: range.end, phases: done.phases + 1, ..done };
        self.pipeline.record.failed_at = None;
        self.distrusts_forecast = false;
        Ok(Verdict::GoAhead)
    }

    /// Some statements show only to the server that they need a commit, or more, ahead of them. Returns whether the
    /// script has been rearranged for one.
    fn can_work_around(&mut self, error: &Error) -> bool {
        let (request, Some(index)) = (self.pipeline.request, self.pipeline.record.failed_at) else { return false };
        let entry = &mut self.script.entries[index];
        match error.sqlstate() {
            Some("25001") if super::pipeline::needs_no_transaction(sql_step(request, index), error) => {
                !std::mem::replace(&mut entry.stands_alone, true)
            }
            Some("55006") => !std::mem::replace(&mut entry.needs_settled_constraints, true),
            Some("55P04") if request.is_dry => {
                self.dry_end = index;
                true
            }
            Some("55P04") => self.script.commit_enum_values_before(self.done.next, index),
            _ => false,
        }
    }

    /// None if the person has said yes.
    fn ask(&mut self, session: &mut Session, gate: &mut Gate) -> Result<Option<Ending>> {
        let request = self.pipeline.request;
        judge::add_table_sizes(&mut self.pipeline.record.impact, &mut session.read()?)?;
        // Of a long script, the question holds only the statements that can lose something.
        let mut shown = Vec::new();
        for (index, entry) in self.script.entries.iter().enumerate().skip(self.done.next) {
            let step = sql_step(request, index);
            if request.steps.len() <= SHORT_SCRIPT || looks::may_lose_something(step.command(), entry) {
                let sql = format!("-- line {}\n{}", entry.line, step.sql);
                shown.push(Step::Sql(Box::new(SqlStep { sql, ..step_of(step.statement.clone()) })));
            }
        }
        let mut remark = format!(", as a script of {} statements", request.steps.len());
        if let Some(last) = self.script.entries[..self.done.next].last() {
            remark += &format!(" that is committed up to line {}", last.last_line);
        }
        self.pipeline.ask_showing(session, gate, &shown, &remark)
    }

    fn note_in_journal(&mut self, done: &Progress) {
        self.pipeline.record.statements = done.summary();
        self.pipeline.record.impact.changes.clone_from(&done.changes);
        self.pipeline.note_in_journal(None);
    }
}

impl Progress {
    /// None if nothing has changed.
    fn why_no_undo(&self) -> Option<String> {
        let reason = if self.changed_structure { CHANGED_STRUCTURE } else { KEPT_NO_ROWS };
        (self.changed_structure || !self.changes.is_empty()).then(|| reason.to_owned())
    }

    fn summary(&self) -> Vec<StatementRecord> {
        let effects = StatementEffects { other_tables: Some(self.changes.clone()), ..self.effects.clone() };
        vec![StatementRecord { effects, ..StatementRecord::default() }]
    }
}

fn step_of(statement: Statement) -> SqlStep {
    SqlStep { sql: statement.text().to_owned(), statement, params: Vec::new(), expect_rows: None }
}

fn sql_step(request: &WriteRequest, index: usize) -> &SqlStep {
    request.steps[index].as_sql().expect("a script has only SQL")
}
