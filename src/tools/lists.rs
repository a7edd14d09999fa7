//! The three lists, which share the rows shape and its paging.

use super::shared::arguments::{Argument, Shape, optional};
use super::shared::names;
use super::{Call, Effect, Tool};
use crate::catalog::relations::{Relation, Relations};
use crate::catalog::server;
use crate::db::Session;
use crate::error::Result;
use crate::output::table::{Rest, table};
use crate::rows::{Cell, Column, Field, Rows};
use serde_json::Value;

/// A name is never cut, whatever the cell limit.
const LONGEST_NAME: usize = 63;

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
    let transaction = &mut session.read()?;
    let mut databases = server::databases(transaction)?;
    databases.retain(|database| call.config.allows(&database.name));
    let columns = [("name", "name"), ("owner", "name"), ("size_bytes", "int8"), ("accepts_connections", "bool")];
    Ok(page(call, &databases, columns, |database| {
        [
            Field::Text(&database.name),
            Field::Text(&database.owner),
            integer(database.bytes),
            Field::Bool(database.accepts_connections),
        ]
    }))
}

fn schemas(call: &Call, session: &mut Session) -> Result<Value> {
    let transaction = &mut session.read()?;
    let mut schemas = server::schemas(transaction)?;
    schemas.retain(|schema| !schema.system);
    Ok(page(call, &schemas, [("name", "name"), ("owner", "name"), ("comment", "text")], |schema| {
        [Field::Text(&schema.name), Field::Text(&schema.owner), text(&schema.comment)]
    }))
}

fn tables(call: &Call, session: &mut Session) -> Result<Value> {
    let transaction = &mut session.read()?;
    let default = call.config.server.search_path.first().map_or("public", String::as_str);
    let schema = names::schema(transaction, call.arguments.text("schema").unwrap_or(default))?;
    let mut tables = Relations::load_with(transaction, &schema)?.list;
    let pattern = call.arguments.text("pattern").map(|pattern| pattern.to_lowercase().replace('*', "%"));
    let pattern = pattern.map(|pattern| if pattern.contains('%') { pattern } else { format!("%{pattern}%") });
    tables.retain(|table| {
        table.schema == schema && pattern.as_ref().is_none_or(|pattern| is_like(&table.name.to_lowercase(), pattern))
    });
    let columns =
        [("name", "name"), ("kind", "text"), ("estimated_rows", "int8"), ("partitions", "int8"), ("comment", "text")];
    Ok(page(call, &tables, columns, |table: &Relation| {
        let partitions = (table.kind == 'p').then_some(table.partitions as i64);
        [
            Field::Text(&table.name),
            Field::Text(table.kind_name()),
            integer(table.estimated_rows),
            integer(partitions),
            text(&table.comment),
        ]
    }))
}

fn page<T, const N: usize>(
    call: &Call,
    items: &[T],
    columns: [(&str, &str); N],
    fields: fn(&T) -> [Field; N],
) -> Value {
    let offset = call.arguments.count("offset").unwrap_or(0);
    let budget = call.budget() - r#","total":4294967295"#.len();
    let cell_chars = call.config.limits.cell_chars.max(LONGEST_NAME);
    let cells = |item| fields(item).map(|field| Cell::new(field, cell_chars)).to_vec();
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
