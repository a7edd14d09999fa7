use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::Result;
use crate::output::table::{Rest, table};
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_query",
    description: "Run a read: SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN. Values are exact; numeric and json come \
                  as strings. Rows are capped: aggregate in SQL, or page with ORDER BY and offset.",
    effect: Effect::Reads,
    arguments: &[
        SQL,
        PARAMS,
        optional("limit", Shape::Count, "Most rows to return, within the server's cap"),
        optional("offset", Shape::Count, "Rows to skip"),
        ROLE,
        SETTINGS,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let limit = call.arguments.count("limit").and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let offset = call.arguments.count("offset").unwrap_or(0);
    let rows = session.read_as(&reading::context(call)?)?.read(&statement, &params, limit, offset)?;
    Ok(table(&rows, Rest::FromOffset(offset), call.budget()).into())
}
