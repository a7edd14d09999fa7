mod figures;
mod summary;
mod values;

use super::shared::arguments::{Shape, optional, required};
use super::shared::names::WantedTables;
use super::{Call, Effect, Tool};
use crate::catalog::relations::{LikelyRelations, Relation};
use crate::db::{Batch, Session, Transaction};
use crate::error::Result;
use crate::output::size;
use crate::secrets::{self, ColumnName, MarkedRelation, Sensitivity, is_masked, mask_notices};
use crate::sql::names::qualified;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_describe_table",
    description: "Describe a table or view: columns, constraints, indexes, foreign keys both ways, triggers, policies.",
    effect: Effect::Reads,
    arguments: &[
        required("table", Shape::Text, "A name, or schema.name"),
        optional("schema", Shape::Text, "Default: the search path"),
        optional("offset", Shape::Count, "Columns to skip"),
        optional("values", Shape::Flag, "Add each column's NULL share, common values, range, json keys"),
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let table = call.arguments.text("table").unwrap_or_default();
    let wanted = WantedTables { schema: call.arguments.text("schema"), tables: &[table] };
    let (mut transaction, mut answers) = session.read_catalog(&|batch| {
        wanted.ask(batch);
        wanted.ask_likely(batch, 1);
        summary::ask(batch, LikelyRelations::FIRST);
    })?;
    let relation = wanted.tables(&mut transaction, &answers)?.remove(0);
    if LikelyRelations::read(&answers)?.oids != [relation.oid] {
        let mut batch = Batch::default();
        summary::ask(&mut batch, &format!("'{}'", relation.oid));
        answers = transaction.send(batch)?;
    }
    let mut description = summary::read(&answers, &relation, call.outlet())?;
    call.outlet().mask_result(&mut description);
    let offset = call.arguments.count("offset").unwrap_or(0) as usize;
    let wants_values = call.arguments.flag("values");
    let mut column_count = 0;
    if let Some(columns) = description["columns"].as_array_mut() {
        columns.drain(..offset.min(columns.len()));
        column_count = columns.len();
        if wants_values {
            columns.truncate(values::MOST_COLUMNS);
        }
    }
    let marked = match mark_masked(call, &mut transaction, &relation, &mut description) {
        // Some servers keep from a role the catalogs that a view is traced with.
        Err(error) if !wants_values && error.sqlstate().is_some() => None,
        marked => marked?,
    };
    if wants_values {
        let outcome = values::add(call, &mut transaction, &relation, marked.as_ref(), &mut description);
        // A view's functions may have raised what they were given.
        mask_notices(session, &format!("SELECT * FROM {}", qualified(&relation.schema, &relation.name)));
        outcome?;
    }
    Ok(fit(description, call.budget(), offset, column_count))
}

/// Marks the columns that a read would mask. It takes no round trip for a table whose names give no cause.
fn mark_masked(
    call: &Call,
    transaction: &mut Transaction,
    relation: &Relation,
    description: &mut Value,
) -> Result<Option<MarkedRelation>> {
    let (patterns, Relation { schema, name: table, .. }) = (&call.config.masks, relation);
    let Some(columns) = description["columns"].as_array_mut() else { return Ok(None) };
    let gives_cause = |shown: &Value| {
        let column = shown["name"].as_str().unwrap_or_default();
        is_masked(patterns, ColumnName { schema, table, column, is_text_like: true })
            || shown.get("generated").is_some()
    };
    let may_mask = matches!(relation.kind, 'v' | 'm') || !patterns.mask.is_empty() || columns.iter().any(gives_cause);
    if patterns.is_off() || !may_mask {
        return Ok(None);
    }
    let Some(marked) = secrets::marked(transaction, schema, table)? else { return Ok(None) };
    for column in columns {
        match marked.sensitivity_of(column["name"].as_str().unwrap_or_default()) {
            Sensitivity::Plain => {}
            Sensitivity::Doubtful => column["masked"] = "if it looks like a credential".into(),
            Sensitivity::Secret => column["masked"] = true.into(),
        }
    }
    Ok(Some(marked))
}

/// `column_count` is how many columns the table has after `offset`.
fn fit(mut description: Value, budget: usize, offset: usize, column_count: usize) -> Value {
    let shown = |description: &Value| description["columns"].as_array().map_or(0, Vec::len);
    if shown(&description) == column_count && size::chars(&description) <= budget {
        return description;
    }
    description["truncated"] = true.into();
    description["hint"] = "Cut to the size limit. If next_offset is given, pass it as offset for more columns.".into();
    description = size::fit(description, budget - r#","columns_omitted":1600,"next_offset":1600"#.len());
    let shown = shown(&description);
    if shown < column_count {
        description["columns_omitted"] = (column_count - shown).into();
        description["next_offset"] = (offset + shown).into();
    }
    description
}
