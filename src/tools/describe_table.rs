use super::shared::arguments::{Shape, optional, required};
use super::shared::names::Wanted;
use super::{Call, Effect, Tool};
use crate::catalog::describe::describe;
use crate::db::Session;
use crate::error::Result;
use crate::output::size;
use crate::sql::names::quote_name;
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
    let table = call.arguments.text("table").unwrap_or_default();
    let wanted = Wanted { schema: call.arguments.text("schema"), tables: &[table] };
    let (transaction, answers) = &mut session.read_catalog(&|batch| wanted.ask(batch))?;
    let relation = wanted.tables(transaction, answers)?.remove(0);
    let mut description = Value::from(describe(transaction, &relation)?);
    mask_defaults(&mut description, call);
    call.outlet().mask_result(&mut description);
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

/// A default stands apart from its column's name, so the two are put together to be judged.
fn mask_defaults(description: &mut Value, call: &Call) {
    for column in description["columns"].as_array_mut().into_iter().flatten() {
        let (Some(name), Some(default)) = (column["name"].as_str(), column["default"].as_str()) else { continue };
        let start = format!("{} = ", quote_name(name));
        if default.starts_with('\'')
            && let Some(masked) = call.outlet().sql(&format!("{start}{default}")).strip_prefix(&start)
        {
            column["default"] = masked.into();
        }
    }
}
