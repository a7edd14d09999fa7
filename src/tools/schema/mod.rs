mod folding;
mod overview;
mod search;

use super::shared::arguments::{Shape, optional};
use super::shared::names::{WantedTables, as_one_name};
use super::shared::omissions::{drop_unusable, other_databases};
use super::{Call, Effect, Tool};
use crate::catalog::relations::{LikelyRelations, Relation, Relations};
use crate::catalog::structure::{ColumnsAndKeys, DatabaseSurvey};
use crate::db::Session;
use crate::error::{Error, Result};
use overview::SchemaOverview;
use serde_json::Value;
use std::collections::HashSet;

pub const TOOL: Tool = Tool {
    name: "pg_schema",
    description: "Start here. The whole database in one call: tables, columns, keys, enums, comments, row estimates. \
                  With search: the best-matching tables, columns and functions.",
    effect: Effect::Reads,
    arguments: &[
        optional("search", Shape::Text, "Words to find in names and comments; forgives plurals and typos"),
        optional("schema", Shape::Text, "Only this schema"),
        optional("tables", Shape::List, "Only these tables"),
    ],
    handler,
};

/// The columns and keys of up to this many tables are fetched in the first round trip, before we know that they will be
/// shown.
const MOST_EARLY_TABLES: usize = 150;

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let words = call.arguments.text("search");
    let names: Option<Vec<&str>> = call.arguments.list("tables").iter().map(Value::as_str).collect();
    let names = names.ok_or_else(|| Error::arguments("Give tables as a list of names."))?;
    let wanted = WantedTables { schema: call.arguments.text("schema"), tables: &names };
    let is_whole = wanted.schema.is_none() && names.is_empty();
    let (mut transaction, answers) = session.read_catalog(&|batch| {
        wanted.ask(batch);
        Relations::ask(batch, &wanted.schema.and_then(as_one_name).unwrap_or_default());
        DatabaseSurvey::ask(batch, words.is_some(), words.is_none() && is_whole);
        wanted.ask_likely(batch, MOST_EARLY_TABLES);
        match words {
            Some(_) => ColumnsAndKeys::ask_columns(batch, LikelyRelations::ALL),
            None => ColumnsAndKeys::ask(batch, LikelyRelations::ALL),
        }
    })?;
    let transaction = &mut transaction;
    let (schema, mut named) = (wanted.schema(&answers)?, wanted.tables(transaction, &answers)?);
    let (relations, survey) = (Relations::read(&answers)?, DatabaseSurvey::read(&answers)?);
    let early = ColumnsAndKeys::read(&answers, LikelyRelations::read(&answers)?.oids)?;
    drop(answers);

    let in_schema = |name: &str| names.is_empty() && schema.as_ref().is_none_or(|schema| schema == name);
    let mut tables: Vec<&Relation> = relations.list.iter().filter(|table| in_schema(&table.schema)).collect();
    let mut folded = drop_unusable(&mut tables, |table| !table.is_unusable);
    let mut seen = HashSet::new();
    named.retain(|table| seen.insert(table.oid));
    tables.extend(
        named.iter().map(|table| relations.get(table.oid).filter(|full| full.oid == table.oid).unwrap_or(table)),
    );
    if let Some(words) = words {
        tables.sort_by_key(|table| !table.visible);
        let mut result = search::matches(transaction, words, &relations, &tables, &survey, &early, &in_schema)?;
        if result["total"] == 0 && is_whole {
            folded.extend(other_databases(call, transaction, &relations.list)?);
        }
        for (name, value) in folded {
            result[name] = value;
        }
        return Ok(result);
    }

    if is_whole {
        folded.extend(other_databases(call, transaction, &relations.list)?);
    }
    let mut copies = HashSet::new();
    if names.is_empty() {
        folding::extensions(&mut tables, &mut folded);
        copies = folding::tenants(&mut tables, &survey.shapes, &relations.search_path, &mut folded);
    }
    let overview = SchemaOverview { relations: &relations, survey: &survey, tables, folded, budget: call.budget() };
    overview.build(transaction, early, &|schema| in_schema(schema) && !copies.contains(schema))
}
