use super::shared::arguments::{PARAMS, SQL};
use super::shared::writing::{self, CONFIRM, DRY_RUN, EXPECT_ROWS, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::Result;
use crate::output;
use crate::sql::guard::Access;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_execute",
    description: "Run one write (INSERT, UPDATE, DELETE, MERGE, DDL, VACUUM) and commit it. Returns the rows changed \
                  in each table, any RETURNING rows, and an undo id.",
    effect: Effect::ChangesDatabase,
    arguments: &[SQL, PARAMS, DRY_RUN, EXPECT_ROWS, TIMEOUT, CONFIRM],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let step = writing::checked_step(call, &call.arguments, Access::Write)?;
    let record = writing::run(call, session, &writing::request(call, vec![step]))?;
    Ok(output::write::one_statement(&record, call.budget()))
}
