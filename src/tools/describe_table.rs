use super::shared::arguments::{Shape, optional, required};
use super::shared::names;
use super::{Call, Effect, Tool};
use crate::catalog::describe::describe;
use crate::db::Session;
use crate::error::Result;
use crate::output::size;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_describe_table",
    description: "Describe a table or view: columns, constraints, indexes, foreign keys both ways, triggers, policies.",
    effect: Effect::Reads,
    arguments: &[
        required("table", Shape::Text, "A name, or schema.name"),
        optional("schema", Shape::Text, "Default: the search path"),
        optional("offset", Shape::Count, "Columns to skip"),
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let transaction = &mut session.read()?;
    let table = call.arguments.text("table").unwrap_or_default();
    let relation = names::table(transaction, call.arguments.text("schema"), table)?;
    let mut description = Value::from(describe(transaction, &relation)?);
    let offset = call.arguments.count("offset").unwrap_or(0) as usize;
    if let Some(columns) = description["columns"].as_array_mut() {
        columns.drain(..offset.min(columns.len()));
    }
    let budget = call.budget();
    if size::chars(&description) > budget {
        description["hint"] =
            "Cut to the size limit. If next_offset is given, pass it as offset for more columns.".into();
        description = size::fit(description, budget - r#","next_offset":1600"#.len());
        if description.get("columns_omitted").is_some() {
            description["next_offset"] = (offset + description["columns"].as_array().map_or(0, Vec::len)).into();
        }
    }
    Ok(description)
}
