use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::writing::{self, CONFIRM, DRY_RUN, EXPECT_ROWS, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output;
use crate::sql::guard::{Access, Signal};
use crate::write::batches::{self, Batching};
use crate::write::{self, Step, WriteForm, WriteRequest};
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_execute",
    description: "Run one write (INSERT, UPDATE, DELETE, MERGE, DDL, VACUUM) and commit it. Returns the rows changed \
                  in each table, any RETURNING rows, and an undo id.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        SQL,
        PARAMS,
        DRY_RUN,
        EXPECT_ROWS,
        TIMEOUT,
        optional("batch_size", Shape::Count, "Commit a large UPDATE or DELETE this many rows at a time; no undo"),
        optional("resume", Shape::Text, "From a batched call that stopped"),
        CONFIRM,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    if let Some((signal, statement)) =
        Signal::read(call.arguments.sql()).filter(|_| call.config.limits.allow_admin.sessions)
    {
        let request = writing::request(call, WriteForm::Single, vec![Step::of(statement)])?;
        let record = write::signal::run(session, signal, &request, &writing::surroundings(call));
        writing::conclude(call, session, &request, &record)?;
        return Ok(output::write::signalled(&record, signal));
    }
    let step = writing::checked_step(call, &call.arguments, Access::Write)?;
    let (request, resume) = (writing::request(call, WriteForm::Single, vec![step])?, call.arguments.text("resume"));
    if let Some(size) = call.arguments.count("batch_size").filter(|size| *size > 0) {
        return in_batches(call, session, &request, Batching { size, resume });
    }
    if resume.is_some() {
        return Err(Error::arguments("resume needs batch_size. Repeat the whole call that stopped, and add resume."));
    }
    let record = writing::run(call, session, &request)?;
    Ok(output::write::one_statement(&record, call.budget()))
}

fn in_batches(call: &Call, session: &mut Session, request: &WriteRequest, batching: Batching) -> Result<Value> {
    writing::allow_long_work(call, session, &request.steps)?;
    let batched = batches::run(session, request, batching, &writing::surroundings(call));
    writing::conclude(call, session, request, &batched.record).map_err(|error| batched.explain(error))?;
    Ok(output::write::in_batches(&batched, call.budget()))
}
