//! The three lists, which share the rows shape and its paging.

use super::shared::arguments::{Argument, Shape, optional};
use super::shared::names::{WantedTables, as_one_name};
use super::shared::omissions::{drop_unusable, other_databases};
use super::{Call, Effect, Tool};
use crate::catalog::relations::{LimitedAccess, Relation, Relations};
use crate::catalog::server;
use crate::db::Session;
use crate::error::Result;
use crate::output::size::chars;
use crate::output::table::{Rest, table};
use crate::rows::{Cell, Column, Field, Rows};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// A name is never cut, whatever the cell limit.
const LONGEST_NAME: usize = 63;

const MOST_OTHER_SCHEMAS: usize = 10;

const OFFSET: Argument = optional("offset", Shape::Count, "Rows to skip");

pub const DATABASES: Tool = Tool {
    name: "pg_list_databases",
    description: "List databases with owner and size.",
    effect: Effect::Reads,
    arguments: &[OFFSET],
    handler: databases,
};

pub const SCHEMAS: Tool = Tool {
    name: "pg_list_schemas",
    description: "List schemas, without the system's.",
    effect: Effect::Reads,
    arguments: &[OFFSET],
    handler: schemas,
};

pub const TABLES: Tool = Tool {
    name: "pg_list_tables",
    description: "List a schema's tables and views with estimated rows. Partitions are folded into their parent.",
    effect: Effect::Reads,
    arguments: &[
        optional("schema", Shape::Text, "Default: public"),
        optional("pattern", Shape::Text, "Part of a name, or a LIKE pattern; ignores case"),
        OFFSET,
    ],
    handler: tables,
};

fn databases(call: &Call, session: &mut Session) -> Result<Value> {
    let (transaction, _) = &mut session.read_catalog(&|_| ())?;
    let mut databases = server::databases(transaction)?;
    databases.retain(|database| call.config.allows(&database.name));
    let members = drop_unusable(&mut databases, |database| database.is_usable);
    let columns = [("name", "name"), ("owner", "name"), ("size_bytes", "int8"), ("accepts_connections", "bool")];
    Ok(page(call, &databases, &columns, members, |database| {
        [
            Field::Text(&database.name),
            Field::Text(&database.owner),
            integer(database.bytes),
            Field::Bool(database.accepts_connections),
        ]
    }))
}

fn schemas(call: &Call, session: &mut Session) -> Result<Value> {
    let mut schemas = server::read_schemas(&session.read_catalog(&server::ask_schemas)?.1)?;
    schemas.retain(|schema| !schema.system);
    let members = drop_unusable(&mut schemas, |schema| schema.is_usable);
    Ok(page(call, &schemas, &[("name", "name"), ("owner", "name"), ("comment", "text")], members, |schema| {
        [Field::Text(&schema.name), Field::Text(&schema.owner), text(&schema.comment)]
    }))
}

fn tables(call: &Call, session: &mut Session) -> Result<Value> {
    let default = call.config.server.search_path.first().map_or("public", String::as_str);
    let wanted = WantedTables { schema: call.arguments.text("schema"), tables: &[] };
    let (mut transaction, answers) = session.read_catalog(&|batch| {
        wanted.ask(batch);
        Relations::ask(batch, &wanted.schema.and_then(as_one_name).unwrap_or_else(|| default.to_owned()));
    })?;
    let schema = wanted.schema(&answers)?.unwrap_or_else(|| default.to_owned());
    let mut tables = Relations::read(&answers)?.list;
    drop(answers);
    let databases = other_databases(call, &mut transaction, &tables)?;
    if let Some(pattern) = call.arguments.text("pattern").map(|pattern| pattern.to_lowercase().replace('*', "%")) {
        let pattern = if pattern.contains('%') { pattern } else { format!("%{pattern}%") };
        tables.retain(|table| is_like(&table.name.to_lowercase(), &pattern));
    }
    tables.retain(|table| table.schema == schema || !table.is_unusable);
    let mut members = drop_unusable(&mut tables, |table| !table.is_unusable);
    let is_empty = tables.iter().all(|table| table.schema != schema);
    let elsewhere = if is_empty || wanted.schema.is_none() { elsewhere(&tables, &schema) } else { None };
    let elsewhere = elsewhere.filter(|members| is_empty || chars(members) < call.budget() / 4).unwrap_or_default();

    tables.retain(|table| table.schema == schema);
    let noted: Vec<(&Relation, Option<String>)> = tables.iter().map(|table| (table, notes(table))).collect();
    let mut columns = vec![
        ("name", "name"),
        ("kind", "text"),
        ("estimated_rows", "int8"),
        ("partitions", "int8"),
        ("comment", "text"),
    ];
    if noted.iter().any(|(_, notes)| notes.is_some()) {
        columns.push(("notes", "text"));
    }
    if is_empty && !elsewhere.is_empty() {
        members.insert(
            "hint".into(),
            "None in this schema. Pass one of other_schemas as schema, or use pg_schema.".into(),
        );
    }
    members.extend(elsewhere.into_iter().chain(databases));
    Ok(page(call, &noted, &columns, members, |(table, notes)| {
        let partitions = (table.kind == 'p' || table.partitions > 0).then_some(table.partitions as i64);
        [
            Field::Text(&table.name),
            Field::Text(table.kind_name()),
            integer(table.estimated_rows),
            integer(partitions),
            text(&table.comment),
            text(notes),
        ]
    }))
}

/// The other schemas that hold the most of these tables, with their counts.
fn elsewhere(tables: &[Relation], schema: &str) -> Option<Map<String, Value>> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for table in tables.iter().filter(|table| table.schema != schema) {
        *counts.entry(&table.schema).or_default() += 1;
    }
    let mut counts: Vec<(&str, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut members = Map::new();
    members.insert("other_schemas".into(), counts.iter().copied().take(MOST_OTHER_SCHEMAS).collect());
    if counts.len() > MOST_OTHER_SCHEMAS {
        members.insert("other_schemas_omitted".into(), (counts.len() - MOST_OTHER_SCHEMAS).into());
    }
    (!counts.is_empty()).then_some(members)
}

fn notes(table: &Relation) -> Option<String> {
    let access = table.access.map(|access| match access {
        LimitedAccess::Denied => "not readable".to_owned(),
        LimitedAccess::SomeColumns => "only some columns readable".to_owned(),
    });
    let row_security = table.row_security.then(|| "row security".to_owned());
    let extension = table.extension.as_ref().map(|name| format!("from extension {name}"));
    [access, row_security, extension].into_iter().flatten().reduce(|notes, note| format!("{notes}, {note}"))
}

/// Fields beyond the last of `columns` are left out. `members` are added to the result.
fn page<T, const N: usize>(
    call: &Call,
    items: &[T],
    columns: &[(&str, &str)],
    members: Map<String, Value>,
    fields: fn(&T) -> [Field; N],
) -> Value {
    let offset = call.arguments.count("offset").unwrap_or(0);
    let reserved_chars = if items.is_empty() || members.is_empty() { 0 } else { chars(&members) };
    let budget = call.budget() - r#","total":4294967295"#.len() - reserved_chars;
    let cell_chars = call.config.limits.cell_chars.max(LONGEST_NAME);
    let cells = |item| fields(item).into_iter().take(columns.len()).map(|field| Cell::new(field, cell_chars)).collect();
    let remaining = items.get(usize::try_from(offset).unwrap_or(usize::MAX)..).unwrap_or_default();
    // No row of a list takes fewer characters than this.
    let most = budget / 12;
    let rows = Rows {
        columns: columns.iter().map(|(name, type_name)| Column::new(name, type_name)).collect(),
        rows: remaining.iter().take(most).map(cells).collect(),
        more: remaining.len() > most,
    };
    let mut result = table(&call.outlet().rows(&rows), Rest::FromOffset(offset), budget);
    result.insert("total".into(), items.len().into());
    result.extend(members);
    result.into()
}

/// SQL's LIKE, by the set of places in `text` that each prefix of the pattern can reach.
fn is_like(text: &str, pattern: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    let mut reached = vec![0];
    let mut pattern = pattern.chars();
    while let (Some(symbol), Some(&first)) = (pattern.next(), reached.first()) {
        let wanted = if symbol == '\\' { pattern.next() } else { Some(symbol).filter(|symbol| *symbol != '_') };
        let advance =
            |at: &usize| text.get(*at).filter(|found| wanted.is_none_or(|wanted| wanted == **found)).map(|_| at + 1);
        reached =
            if symbol == '%' { (first..=text.len()).collect() } else { reached.iter().filter_map(advance).collect() };
    }
    reached.contains(&text.len())
}

fn integer<'a>(value: Option<i64>) -> Field<'a> {
    value.map_or(Field::Null, Field::Integer)
}

fn text(value: &Option<String>) -> Field<'_> {
    value.as_deref().map_or(Field::Null, Field::Text)
}
