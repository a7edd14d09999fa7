//! `pg_find`: `scope` chooses what to read, `search` reads it, `table` judges the rows, and `report` lays out the result.

mod needle;
mod report;
mod scope;
mod search;
mod table;

use super::shared::arguments::{Shape, optional, required};
use super::shared::names::WantedTables;
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::catalog::relations::{Relation, Relations};
use crate::catalog::searchable::{self, SearchableRelations};
use crate::db::Session;
use crate::error::{Error, Result};
use needle::Needle;
use report::Report;
use scope::Families;
use search::Search;
use serde_json::Value;
use std::time::Instant;

pub const TOOL: Tool = Tool {
    name: "pg_find",
    description: "Find the tables and columns that hold a value, in any case, also inside text and JSON.",
    effect: Effect::Reads,
    arguments: &[
        required("value", Shape::Text, "Plain text, no wildcards"),
        optional("schema", Shape::Text, "Default: all"),
        optional("tables", Shape::List, "Only these"),
        ROLE,
        SETTINGS,
    ],
    handler: find,
};

fn find(call: &Call, session: &mut Session) -> Result<Value> {
    let names: Option<Vec<&str>> = call.arguments.list("tables").iter().map(Value::as_str).collect();
    let names = names.ok_or_else(|| Error::arguments("tables must hold the names of tables."))?;
    let wanted = WantedTables { schema: call.arguments.text("schema"), tables: &names };
    let transaction = &mut session.read_as(&reading::context(call)?)?;
    let started = Instant::now();

    let mut batch = transaction.catalog_limits();
    wanted.ask(&mut batch);
    Relations::ask(&mut batch, "");
    SearchableRelations::ask(&mut batch);
    searchable::ask_encoding(&mut batch);
    let answers = transaction.send(batch)?;
    let (listed, all) = (Relations::read(&answers)?, SearchableRelations::read(&answers)?);
    let (schema, named) = (wanted.schema(&answers)?, wanted.tables(transaction, &answers)?);
    if named.iter().map(|it| &it.schema).chain(&schema).any(|it| it.starts_with("pg_") || it == "information_schema") {
        return Err(Error::arguments("pg_find does not search the system's schemas. Use pg_schema or pg_query."));
    }

    let mut report = Report::default();
    let mut chosen: Vec<&Relation> = named.iter().collect();
    if named.is_empty() {
        chosen.extend(listed.list.iter().filter(|it| schema.as_ref().is_none_or(|schema| it.schema == *schema)));
        report.unnamed = chosen.extract_if(.., |it| matches!(it.kind, 'v' | 'f')).count();
    }
    let value = call.arguments.text("value").unwrap_or_default();
    let needle = &Needle::new(transaction, value, searchable::is_unicode(&answers)?)?;
    let mut scope = Families::of(&chosen, !named.is_empty(), &listed, &all).scope(transaction, needle, &mut report)?;
    Search { call, transaction, needle, tables: &mut scope.tables, report: &mut report, started }.run(&scope.scans)?;
    Ok(report.into_json(&scope.tables, needle, call.budget()))
}
