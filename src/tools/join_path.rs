use super::shared::arguments::{Shape, required};
use super::shared::names;
use super::{Call, Effect, Tool};
use crate::analysis::joins::guess::Guesser;
use crate::analysis::joins::{Link, Tree, UniqueKeys, connect, render};
use crate::catalog::relations::Relations;
use crate::catalog::structure;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_join_path",
    description: "Find the shortest joins between tables, as FROM clauses ready to paste. Marks joins that multiply \
                  rows, and guesses where no keys are declared.",
    effect: Effect::Reads,
    arguments: &[required("tables", Shape::List, "Two or more; repeat one to join it to itself")],
    handler,
};

const MAX_TABLES: usize = 12;
const MAX_PATHS: usize = 5;

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let wanted: Option<Vec<&str>> = call.arguments.list("tables").iter().map(Value::as_str).collect();
    let wanted = wanted.filter(|names| (2..=MAX_TABLES).contains(&names.len()) && !names.concat().contains('\0'));
    let wanted = wanted.ok_or_else(|| Error::arguments(format!("tables must be 2 to {MAX_TABLES} table names.")))?;
    let transaction = &mut session.read()?;
    let relations = Relations::load(transaction)?;
    let mut tables = Vec::new();
    for name in &wanted {
        let index = relations.index_of(names::table(transaction, None, name)?.oid);
        tables.push(index.ok_or_else(|| {
            Error::arguments(format!("{name} is a system table, which declares no keys. Join it by hand."))
        })?);
    }
    let unique_keys = UniqueKeys::new(structure::unique_keys(transaction)?);
    let mut links = Link::declared(&relations, structure::foreign_keys(transaction, None)?, &unique_keys);
    let mut trees = connect(&links, &tables, false);

    // Nothing is shorter than one join for each further table.
    let length = |trees: &[Tree]| trees.first().map_or(usize::MAX, |tree| tree.steps.len());
    if length(&trees) >= tables.len() {
        let mut guesser = Guesser::new(&relations, &unique_keys);
        // Views repeat their tables' keys, so they count only when asked for.
        let joinable = relations
            .list
            .iter()
            .enumerate()
            .filter(|(index, table)| !"vm".contains(table.kind) || tables.contains(index));
        structure::each_column(transaction, &joinable.map(|(_, table)| table.oid).collect::<Vec<_>>(), |column| {
            guesser.offer(column)
        })?;
        links.extend(guesser.links(&links));
        let guessed = connect(&links, &tables, true);
        if length(&guessed) < length(&trees) {
            trees.truncate(MAX_PATHS - 2);
            trees.extend(guessed);
        }
    }
    if trees.is_empty() {
        return Err(Error::new(
            Kind::NotFound,
            format!("No declared key or likely column name connects {}", wanted.join(", ")),
        )
        .hint("Compare their columns with pg_describe_table, or ask for fewer tables."));
    }

    let shown = &trees[..trees.len().min(MAX_PATHS)];
    let mut result =
        json!({"paths": shown.iter().map(|tree| render(tree, tables[0], &links, &relations)).collect::<Value>()});
    if shown.len() < trees.len() {
        result["truncated"] = true.into();
        result["hint"] = "More paths are as short. Add a table that yours should pass through.".into();
    }
    if shown.iter().flat_map(|tree| &tree.steps).any(|step| links[step.link].guessed) {
        result["note"] =
            "A guessed join rests on names and types, not on a declared key. Check it against the data.".into();
    }
    Ok(result)
}
