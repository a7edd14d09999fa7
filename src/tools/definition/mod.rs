mod finding;

use super::shared::arguments::{Shape, optional, required};
use super::shared::masked_description;
use super::{Call, Effect, Tool};
use crate::catalog::description::{Description, LEAST_VERSION, Selection};
use crate::catalog::mentions;
use crate::catalog::objects::{CatalogObject, Dependent};
use crate::db::{Answers, Batch, Session};
use crate::ddl::DdlScript;
use crate::error::{Error, Result};
use crate::output::size;
use crate::secrets::MASK;
use finding::{FoundObjects, WantedObject};
use serde_json::{Value, json};

const MOST_NAMESAKES: usize = 10;
/// Room for the members that say what was cut.
const CUT_MEMBERS_CHARS: usize = 200;

pub const TOOL: Tool = Tool {
    name: "pg_definition",
    description: "The SQL that makes a table, view, function, trigger, index, type or sequence, with grants and dependents.",
    effect: Effect::Reads,
    arguments: &[
        required("name", Shape::Text, "Such as app.item, f(int), or table.column for its dependents"),
        optional("offset", Shape::Count, "Characters to skip"),
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let wanted = WantedObject::new(call.arguments.text("name").unwrap_or_default());
    let (transaction, answers) = &mut session.read_catalog(&|batch| wanted.ask(batch))?;
    if transaction.facts().version < LEAST_VERSION {
        return Err(Error::arguments("pg_definition needs PostgreSQL 12.").hint("Use pg_describe_table."));
    }
    let FoundObjects { objects, namesakes } = wanted.find(transaction, answers)?;
    let object = &objects[0];

    let mut batch = Batch::default();
    Description::ask(&mut batch, &selection(&objects));
    Dependent::ask(&mut batch, &objects);
    if let Some((table, column)) = mentioned_as(object) {
        mentions::ask(&mut batch, object.oid, table, column);
    }
    let answers = transaction.send(batch)?;
    let description = masked_description::read(&answers, call.outlet())?;
    let script = script(object, &description).ok_or_else(Error::vanished)?;
    // One by one, so that a body which does not lex cannot hide the statements after it.
    let statements: Vec<String> = script.statements().iter().map(|statement| call.outlet().sql(statement)).collect();
    let definition = statements.join("\n");

    let mut result = json!({"kind": object.kind, "name": object.sql_name()});
    if !definition.is_empty() {
        result["definition"] = "".into();
    }
    if let Some(extension) = &object.extension {
        result["extension"] = extension.as_str().into();
    }
    let invalid = invalid_indexes(object, &description);
    if !invalid.is_empty() {
        result["invalid_indexes"] = invalid.into();
    }
    if let Some(extension) = description.relations.first().and_then(|it| it.managed_by.as_ref()) {
        let kind = if extension == "Citus" { "distributed table" } else { "hypertable" };
        result["managed_by"] = format!("{extension}. This SQL makes a plain table, not a {kind}.").into();
    }
    if definition.contains(MASK) {
        result["note"] = "Secrets are masked, so this SQL does not make an exact copy.".into();
    }
    add_list(&mut result, "same_name", namesakes.len(), namesakes.into_iter().take(MOST_NAMESAKES).collect());
    let offset = call.arguments.count("offset").unwrap_or(0) as usize;
    let budget = call.budget().saturating_sub(CUT_MEMBERS_CHARS);
    if object.schema == "pg_catalog" {
        result["note"] = "Built in. The server does not track what depends on such an object.".into();
    } else if offset == 0 {
        let (total, mut named) = dependents(object, &answers)?;
        result["dependents"] = json!([]);
        let room = room(&result, budget).saturating_sub(r#","dependents_omitted":1000000"#.len());
        let shares = size::shares(&[size::chars(&definition), size::chars(&named)], room);
        named.truncate(size::largest_fitting(named.len(), |n| size::chars(&&named[..n]) <= shares[1]).unwrap_or(0));
        add_list(&mut result, "dependents", total, named);
    }
    add_definition(&mut result, &definition, offset, budget)?;
    Ok(result)
}

fn selection(objects: &[CatalogObject]) -> Selection {
    let mut selection = Selection::default();
    for object in objects {
        match object.kind.as_str() {
            "type" | "domain" => selection.types.push(object.oid),
            _ if object.is_function() => selection.functions.push(object.oid),
            _ => selection.relations.push(object.relation.unwrap_or(object.oid)),
        }
    }
    selection
}

/// None if the object is no longer there.
fn script(object: &CatalogObject, description: &Description) -> Option<DdlScript> {
    let (mut script, name) = (DdlScript::default(), &object.name);
    let relation = description.relations.first();
    let sequences = relation.map(|relation| description.sequences_of(relation)).unwrap_or_default();
    match object.kind.as_str() {
        "type" | "domain" => script.data_type(description.types.first()?),
        "sequence" => script.sequence(description.sequences.first()?),
        "index" => script.index(relation?, relation?.indexes.iter().find(|it| it.name == *name)?),
        "trigger" => script.trigger(relation?, relation?.triggers.iter().find(|it| it.name == *name)?),
        "column" => script.column(relation?, relation?.columns.iter().find(|it| it.name == *name)?, &sequences),
        _ if object.is_function() => {
            description.functions.first()?;
            description.functions.iter().for_each(|function| script.function(function));
        }
        _ => script.relation(relation?, &sequences),
    }
    Some(script)
}

fn invalid_indexes<'a>(object: &CatalogObject, description: &'a Description) -> Vec<&'a str> {
    let indexes = description.relations.iter().flat_map(|relation| &relation.indexes);
    let concerned = |name: &&str| object.relation.is_none() || object.kind == "index" && *name == object.name;
    indexes.filter(|index| !index.is_valid).map(|index| index.name.as_str()).filter(concerned).collect()
}

/// The name, and perhaps the column, by which a function's body would refer to it.
fn mentioned_as(object: &CatalogObject) -> Option<(&str, Option<&str>)> {
    match object.kind.as_str() {
        "trigger" => None,
        "column" => Some((object.table.as_deref()?, Some(&object.name))),
        _ => Some((&object.name, None)),
    }
}

/// How many there are, and the first of them.
fn dependents(object: &CatalogObject, answers: &Answers) -> Result<(usize, Vec<String>)> {
    let tracked = Dependent::read(answers)?;
    let mut named = Vec::new();
    if let Some((table, column)) = mentioned_as(object) {
        for function in mentions::read(answers, table, column)? {
            let is_itself = object.is_function() && function.signature.starts_with(&format!("{}(", object.sql_name()));
            if !is_itself && !tracked.iter().any(|dependent| dependent.name == function.signature) {
                named.push(format!("function {}, which mentions it", function.signature));
            }
        }
    }
    let total = named.len() + tracked.first().map_or(0, |dependent| dependent.total);
    for Dependent { kind, name, through, .. } in tracked {
        named.push(through.map_or_else(|| format!("{kind} {name}"), |view| format!("{kind} {name}, through {view}")));
    }
    Ok((total, named))
}

fn add_list(result: &mut Value, member: &str, total: usize, shown: Vec<String>) {
    let omitted = total - shown.len();
    if !shown.is_empty() {
        result[member] = shown.into();
    }
    if omitted > 0 {
        result[format!("{member}_omitted")] = omitted.into();
    }
}

fn room(result: &Value, budget: usize) -> usize {
    budget.saturating_sub(size::chars(result))
}

/// As much as fits, from `offset` on.
fn add_definition(result: &mut Value, definition: &str, offset: usize, budget: usize) -> Result<()> {
    let (total, room) = (definition.chars().count(), room(result, budget));
    if offset > 0 && offset >= total {
        return Err(Error::arguments(format!("offset is past the definition's {total} characters"))
            .hint("Leave it out, or pass the last result's next_offset."));
    }
    let part = |length| definition.chars().skip(offset).take(length).collect::<String>();
    let length = size::largest_fitting(room.min(total - offset), |length| size::chars(&part(length)) <= room);
    let mut shown = part(length.unwrap_or(0).max(1));
    if offset + shown.chars().count() < total {
        shown.truncate(shown.rfind('\n').map_or(shown.len(), |at| at + 1));
        result["truncated"] = true.into();
        result["next_offset"] = (offset + shown.chars().count()).into();
        result["hint"] = "Cut to the size limit. Pass next_offset as offset for the rest.".into();
    }
    if shown.len() < definition.len() {
        result["definition_chars"] = total.into();
    }
    if total > 0 {
        result["definition"] = shown.into();
    }
    Ok(())
}
