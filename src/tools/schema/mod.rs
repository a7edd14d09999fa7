mod search;

use super::shared::arguments::{Shape, optional};
use super::shared::names;
use super::{Call, Effect, Tool};
use crate::analysis::outline::{Detail, LEGEND, Outline, short_type};
use crate::catalog::relations::{Relation, Relations};
use crate::catalog::structure;
use crate::db::Session;
use crate::error::Result;
use crate::output::size::{self, chars};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

pub const TOOL: Tool = Tool {
    name: "pg_schema",
    description: "Start here. The whole database in one call: tables, columns, keys, enums, comments, row estimates. \
                  With search: the best-matching tables, columns and functions.",
    effect: Effect::Reads,
    arguments: &[
        optional("search", Shape::Text, "Words to find in names and comments; forgives plurals and typos"),
        optional("schema", Shape::Text, "Only this schema"),
    ],
    handler,
};

/// What a table and a column take at the very least, to skip loading columns that cannot fit.
const LEAST_TABLE_CHARS: usize = 25;
const LEAST_COLUMN_CHARS: usize = 3;
const WAY_ON: &str = "Narrow it with search or schema, or use pg_describe_table.";

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let transaction = &mut session.read()?;
    let schema = call.arguments.text("schema").map(|schema| names::schema(transaction, schema)).transpose()?;
    let relations = Relations::load_with(transaction, schema.as_deref().unwrap_or_default())?;
    let is_wanted = |name: &str| schema.as_ref().is_none_or(|schema| schema == name);
    let mut tables: Vec<&Relation> = relations.list.iter().filter(|table| is_wanted(&table.schema)).collect();
    if call.arguments.text("search").is_some() {
        return search::matches(call, transaction, &relations, &tables, &is_wanted);
    }
    // Such as pg_stat_statements: wide, and no part of the user's model.
    tables.retain(|table| !table.is_extension_view);
    let budget = call.budget();
    let least: usize =
        tables.iter().map(|table| LEAST_TABLE_CHARS + table.name.len() + table.width * LEAST_COLUMN_CHARS).sum();
    if least > budget {
        return Ok(names_only(&tables, budget));
    }

    let mut columns = Vec::new();
    structure::each_column(transaction, &tables.iter().map(|table| table.oid).collect::<Vec<_>>(), |column| {
        columns.push(column)
    })?;
    let (unique_keys, foreign_keys) =
        (structure::unique_keys(transaction)?, structure::foreign_keys(transaction, None)?);
    let outline =
        Outline { relations: &relations, columns: &columns, unique_keys: &unique_keys, foreign_keys: &foreign_keys };
    let is_used = |name: &str| columns.iter().any(|column| column.type_name.trim_end_matches("[]") == name);
    let enums: Map<String, Value> = (structure::enums(transaction)?.into_iter())
        .filter(|each| is_wanted(&each.schema) || is_used(&each.name))
        .map(|each| (short_type(&each.name, &relations.search_path), each.labels.into()))
        .collect();

    let outlined = |detail| tables.iter().map(|table| outline.table(table, detail)).collect::<Value>();
    let mut full = json!({"legend": LEGEND, "tables": outlined(Detail::Full)});
    if !enums.is_empty() {
        full["enums"] = enums.into();
    }
    if chars(&full) <= budget {
        return Ok(full);
    }
    let hint = format!("Too large for types, enums and comments. {WAY_ON}");
    let brief = json!({"legend": LEGEND, "tables": outlined(Detail::Columns), "truncated": true, "hint": hint});
    Ok(if chars(&brief) <= budget { brief } else { names_only(&tables, budget) })
}

/// The largest tables come first, so that a cut list keeps those that matter most.
fn names_only(tables: &[&Relation], budget: usize) -> Value {
    let mut per_schema: BTreeMap<&str, usize> = BTreeMap::new();
    for table in tables {
        *per_schema.entry(&table.schema).or_default() += 1;
    }
    let mut tables = tables.to_vec();
    tables.sort_by_key(|table| std::cmp::Reverse(table.estimated_rows.unwrap_or(0)));
    let result = json!({
        "total": tables.len(),
        "schemas": per_schema.iter().map(|(name, count)| json!({"name": name, "tables": count})).collect::<Value>(),
        "tables": tables.iter().map(|table| table.sql_name()).collect::<Value>(),
        "truncated": true,
        "hint": format!("Too large for columns: names only, largest first. {WAY_ON}"),
    });
    size::fit(result, budget)
}
