use super::shared::arguments::{Shape, optional};
use super::shared::writing::{self, CONFIRM, DRY_RUN, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output;
use crate::write::WriteRequest;
use crate::write::undo::RestoreStep;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_undo",
    description: "Reverse a committed write, cascades included. Does nothing if one of its rows has changed since.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        optional("id", Shape::Text, "The write's undo id. Default: the last write"),
        DRY_RUN,
        TIMEOUT,
        CONFIRM,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (id, kept) = call.target.writes.history.find(call.arguments.text("id").map(str::trim))?;
    if call.arguments.text("database").is_some_and(|database| database != kept.database) {
        let message = format!("The write {id} was made in the database {}", kept.database);
        return Err(Error::arguments(message).hint("Leave database out, or pass the id of another write."));
    }
    session.use_database(&kept.database);
    call.journal.note(|line| line.database.clone_from(&kept.database));
    let request = WriteRequest { undoes: Some(id.clone()), ..writing::request(call, RestoreStep::all(&kept)) };
    let record = writing::run(call, session, &request)?;
    Ok(output::write::stopped(&record, call.budget()).unwrap_or_else(|| output::write::undone(&record, &id)))
}
