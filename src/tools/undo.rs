use super::shared::arguments::{Shape, optional};
use super::shared::writing::{self, CONFIRM, DRY_RUN, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output;
use crate::secrets;
use crate::write::WriteForm;
use crate::write::undo::{self, Undoing};
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_undo",
    description: "Reverse a committed write's rows and DDL, also after a restart. If any has changed since, it shows \
                  the conflict and does nothing.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        optional("id", Shape::Text, "The write's undo id. Default: this process's last write"),
        optional("list", Shape::Flag, "Only list the undos that are kept"),
        optional("skip_conflicts", Shape::Flag, "Leave rows that have changed since, and undo the rest"),
        DRY_RUN,
        TIMEOUT,
        CONFIRM,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (memory, given_id) = (&call.target.writes, call.arguments.text("id").map(str::trim));
    if call.arguments.flag("list") {
        session.check_database()?;
        let headers = undo::list(&memory.files, session.database()).filter(|it| given_id.is_none_or(|id| id == it.id));
        return Ok(output::undo::list(headers, call.budget()));
    }
    let id = given_id.map_or_else(|| memory.history.last(), |id| Ok(id.to_owned()))?;
    let undoing = Undoing::open(&memory.files, &id, &writing::limits(call)?, call.arguments.flag("skip_conflicts"))?;
    let header = &undoing.header;
    if call.arguments.text("database").is_some_and(|database| database != header.database) {
        let message = format!("The write {id} was made in the database {}", header.database);
        return Err(Error::arguments(message).hint("Leave database out, or pass the id of another write."));
    }
    session.use_database(&header.database);
    call.journal.note(|line| line.database.clone_from(&header.database));
    let request = writing::request(call, WriteForm::Undo(Box::new(undoing)), Vec::new())?;
    let record = writing::run(call, session, &request);
    secrets::mask_notices(session, &request.sql_for_masking());
    let record = record.map_err(undo::explain_failure)?;
    Ok(output::write::stopped(&record, call.budget()).unwrap_or_else(|| output::undo::undone(&record, &id)))
}
