use super::shared::arguments::{Shape, optional, required};
use super::shared::names;
use super::{Call, Effect, Tool};
use crate::analysis::joins::precedent::{self, UsualRoutes};
use crate::analysis::joins::{
    JoinGraph, JoinRequest, SHOWN_PATHS, TableLink, connect, evidence, guess, natural_keys, render, same_parents,
    with_declared,
};
use crate::analysis::words::words;
use crate::catalog::joins;
use crate::catalog::relations::{Relation, Relations};
use crate::db::{Session, Transaction};
use crate::error::{Error, Kind, Result};
use crate::secrets::{ColumnName, is_masked};
use crate::sql::names::parse_name;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_join_path",
    description: "Find the likeliest joins between tables, as FROM clauses ready to paste. Marks joins that multiply \
                  rows, and guesses where no keys are declared.",
    effect: Effect::Reads,
    arguments: &[
        required("tables", Shape::List, "Two or more; repeat one to join it to itself"),
        optional("via", Shape::List, "Tables to pass through"),
    ],
    handler,
};

const MAX_TABLES: usize = 12;
const MAX_VIA: usize = 6;

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (wanted, via) = (table_names(call, "tables", 2, MAX_TABLES)?, table_names(call, "via", 0, MAX_VIA)?);
    let (mut transaction, mut schema) = joins::schema(session)?;
    let transaction = &mut transaction;
    let mut find = |names: &[&str]| -> Result<Vec<usize>> {
        names.iter().map(|name| table(transaction, &schema.relations, name)).collect()
    };
    let mut request = JoinRequest { tables: find(&wanted)?, via: find(&via)? };
    request.via.retain(|table| !request.tables.contains(table));

    let mut links = TableLink::declared(&mut schema);
    links.extend(guess::links(&schema, &links, &request));
    links.extend(natural_keys::links(&schema, &links, &request));
    links.extend(same_parents::links(&schema, &links, &request));
    let likely = connect(&JoinGraph::new(&schema, &links, &request), &UsualRoutes::default());
    let columns = evidence::columns(&schema, &links, &request, &likely);
    let (mut statistics, definitions) = joins::evidence(transaction, &schema.relations, &request.distinct(), &columns)?;
    let masks = &transaction.config().masks;
    statistics.retain(|each| {
        let Some(table) = schema.relations.get(each.table) else { return false };
        let is_text_like = !each.common.is_empty();
        !is_masked(masks, ColumnName { schema: &table.schema, table: &table.name, column: &each.column, is_text_like })
    });
    evidence::weigh(&schema, &mut links, &request, &statistics);
    let routes = precedent::learn(&schema, &mut links, &request, &definitions);

    let graph = JoinGraph::new(&schema, &links, &request);
    let trees = with_declared(&graph, &routes, connect(&graph, &routes));
    if trees.is_empty() {
        let through = if via.is_empty() { String::new() } else { format!(" through {}", via.join(", ")) };
        let message = format!("No declared key or likely column name connects {}{through}", wanted.join(", "));
        return Err(Error::new(Kind::NotFound, message)
            .hint("Compare their columns with pg_describe_table, or ask for fewer tables."));
    }

    let shown = &trees[..trees.len().min(SHOWN_PATHS)];
    let mut result = json!({"paths": render(shown, &graph)});
    if shown.len() < trees.len() {
        result["truncated"] = true.into();
        result["hint"] = "There are more paths. Name a table that yours should pass through in via.".into();
    }
    let mut notes = Vec::new();
    if shown.iter().flat_map(|tree| &tree.steps).any(|step| links[step.link].guess.is_some()) {
        notes.push("A guessed join rests on no declared key. Check it against the data.");
    }
    let mut used = shown.iter().flat_map(|tree| &tree.steps).map(|step| &links[step.link]);
    if used.any(|link| link.guess.is_some() && link.seen_in.is_some()) {
        notes.push("The definition in seen_in may add conditions, which are not shown.");
    }
    let first_joins = result["paths"][0]["joins"].as_array();
    if first_joins.is_some_and(|joins| joins.iter().any(|join| join.get("shared_parent").is_some())) {
        notes.push("The first path pairs all rows that have the same shared_parent, which may be otherwise unrelated.");
    }
    if !notes.is_empty() {
        result["note"] = notes.join(" ").into();
    }
    Ok(result)
}

fn table_names<'a>(call: &'a Call, argument: &str, least: usize, most: usize) -> Result<Vec<&'a str>> {
    let names: Option<Vec<&str>> = call.arguments.list(argument).iter().map(Value::as_str).collect();
    names
        .filter(|names| (least..=most).contains(&names.len()) && !names.concat().contains('\0'))
        .ok_or_else(|| Error::arguments(format!("{argument} must be {least} to {most} table names.")))
}

/// Looks among the loaded tables first, which saves a round trip for each name.
fn table(transaction: &mut Transaction, relations: &Relations, name: &str) -> Result<usize> {
    let parts = parse_name(name).unwrap_or_default();
    let is_named = |table: &Relation, same: &dyn Fn(&str, &str) -> bool| match &parts[..] {
        [bare] => table.visible && same(&table.name, bare),
        [schema, bare] => table.schema == *schema && same(&table.name, bare),
        _ => false,
    };
    let readings: [&dyn Fn(&Relation) -> bool; 5] = [
        &|table| table.visible && table.name == name,
        &|table| name.split_once('.') == Some((&table.schema, &table.name)),
        &|table| is_named(table, &|a, b| a == b),
        &|table| is_named(table, &|a, b| a.eq_ignore_ascii_case(b)),
        &|table| is_named(table, &|a, b| words(a).concat() == words(b).concat() && !words(a).is_empty()),
    ];
    for fits in readings {
        let found: Vec<usize> = (0..relations.list.len()).filter(|index| fits(&relations.list[*index])).collect();
        match found[..] {
            [] => {}
            [index] => return Ok(index),
            _ => break,
        }
    }
    // It is a partition, a system table, ambiguous or a mistake.
    relations
        .index_of(names::table(transaction, None, name)?.oid)
        .ok_or_else(|| Error::arguments(format!("{name} is a system table, which declares no keys. Join it by hand.")))
}
