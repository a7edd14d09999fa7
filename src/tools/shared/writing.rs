//! What the write tools share: their arguments, and the way into the write pipeline and out of it.

use super::arguments::{Argument, Arguments, Shape, optional};
use super::call::Call;
use super::names;
use crate::config::Limits;
use crate::db::{Param, Session};
use crate::error::{Error, Kind, Result};
use crate::output;
use crate::secrets::{self, Failed};
use crate::sql::command::{Command, Form};
use crate::sql::guard::{self, Access};
use crate::write::record::{Ending, Record};
use crate::write::{self, Step, Surroundings, WriteForm, WriteRequest};
use std::time::Duration;

/// The most that PostgreSQL takes.
const LONGEST_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

pub const DRY_RUN: Argument =
    optional("dry_run", Shape::Flag, "Run it, report rows, cascades and locks, then roll back");
pub const EXPECT_ROWS: Argument =
    optional("expect_rows", Shape::Count, "Roll back unless exactly this many rows change");
pub const CONFIRM: Argument = optional("confirm", Shape::Text, "A needs_confirmation token, once the person agreed");
pub const TIMEOUT: Argument = optional("timeout", Shape::Count, "Seconds for each statement, for long work");

/// The `timeout` argument. Zero is the same as none.
fn timeout(call: &Call) -> Result<Option<Duration>> {
    let timeout = call.arguments.count("timeout").filter(|seconds| *seconds > 0).map(Duration::from_secs);
    let most = call.config.policy.max_timeout.unwrap_or(LONGEST_TIMEOUT);
    if timeout.is_some_and(|timeout| timeout > most) {
        return Err(Error::arguments(format!("timeout can be at most {} seconds (PG_MAX_TIMEOUT).", most.as_secs()))
            .hint("Pass less, split the work as with batch_size, or ask a person to raise the setting."));
    }
    Ok(timeout)
}

/// The limits that the guard holds a write to.
pub fn limits(call: &Call) -> Result<Limits> {
    Ok(call.config.limits_with(timeout(call)?))
}

/// Puts the call's `timeout` in force, and has its long steps reported. `steps` are all that it will run.
pub fn allow_long_work(call: &Call, session: &mut Session, steps: &[Step]) -> Result<()> {
    (session.terms.offers_timeout, session.terms.timeout) = (true, timeout(call)?);
    let has_phases = |command: &Command| matches!(command.form, Form::Utility | Form::NonTransactional);
    session.watch().report_long_steps(steps.iter().map(Step::command).any(has_phases));
    Ok(())
}

pub fn checked_step(call: &Call, arguments: &Arguments, access: Access) -> Result<Step> {
    let (sql, params) = (arguments.sql().to_owned(), arguments.params());
    let statement = guard::check(&sql, params.len(), access, &limits(call)?)?;
    Ok(Step { sql, statement, params, expect_rows: arguments.count("expect_rows"), expect_error: None })
}

pub fn request(call: &Call, form: WriteForm, steps: Vec<Step>) -> Result<WriteRequest> {
    Ok(with_options(call, WriteRequest::new(form, steps)?))
}

pub fn with_options(call: &Call, request: WriteRequest) -> WriteRequest {
    WriteRequest {
        is_dry: call.arguments.flag("dry_run"),
        token: call.arguments.text("confirm").map(str::to_owned),
        ..request
    }
}

/// The record of a call that was committed, or tried as a dry run. Any other ending is an error.
pub fn run(call: &Call, session: &mut Session, request: &WriteRequest) -> Result<Record> {
    allow_long_work(call, session, &request.steps)?;
    check_role_timeouts(session, request)?;
    let record = write::run(session, request, &surroundings(call));
    conclude(call, session, request, &record).map(|()| record)
}

pub fn surroundings<'a>(call: &'a Call) -> Surroundings<'a> {
    let Call { target, config, caller, journal, .. } = call;
    let is_last_call = target.is_last_call();
    Surroundings { server_name: &target.name, config, memory: &target.writes, caller: *caller, journal, is_last_call }
}

/// Notes the ending in the journal, and makes an error of any but a commit or a dry run.
pub fn conclude(call: &Call, session: &mut Session, request: &WriteRequest, record: &Record) -> Result<()> {
    let journal = &call.journal;
    let error = match &record.ending {
        Ending::Committed | Ending::DryRun => {
            journal.finish(if request.is_dry { "dry_run" } else { "committed" }, None);
            return Ok(());
        }
        Ending::Asked => {
            journal.finish("asked", None);
            Error::new(Kind::NeedsConfirmation, "The person is being asked")
        }
        Ending::NeedsConfirmation { token } => output::write::confirmation_needed(&record.impact, token, call.budget()),
        Ending::Failed(error) => {
            let sql = request.sql_for_masking();
            let params = request.steps.iter().flat_map(|step| &step.params).map(Param::text).collect::<String>();
            let failed = Failed { sql: &sql, params: &params, exposes_secret: record.exposes_secret };
            let error = secrets::without_secrets(session, &failed, error.clone());
            output::write::with_earlier_rows(
                explained(error, record.failed_at, request, session),
                record,
                call.budget(),
            )
        }
    };
    Err(output::write::with_surviving_sequences(error, record))
}

/// The guard first runs without a connection, so it cannot know of a lower timeout that the role has.
fn check_role_timeouts(session: &mut Session, request: &WriteRequest) -> Result<()> {
    let access = if matches!(request.form, WriteForm::List) { Access::Transaction } else { Access::Write };
    for (index, step) in request.steps.iter().enumerate().filter(|(_, step)| step.statement.sets_timeout) {
        let limits = session.read()?.write_limits();
        if let Err(error) = guard::check(&step.sql, step.params.len(), access, &limits) {
            return Err(explained(error, Some(index), request, session));
        }
    }
    Ok(())
}

fn explained(mut error: Error, failed_at: Option<usize>, request: &WriteRequest, session: &mut Session) -> Error {
    let Some(index) = failed_at else { return error };
    if matches!(request.form, WriteForm::List) {
        error = error.with("statement_index", index);
    }
    names::with_nearest(session, error, &request.steps[index].sql)
}
