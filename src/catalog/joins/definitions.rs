//! The joins that views and functions make. Only columns leave this file: a definition's text may hold a secret.

use super::KeyColumn;
use crate::catalog::oid_array;
use crate::catalog::relations::Relations;
use crate::db::{Answers, Batch};
use crate::error::Result;
use crate::sql::equalities::{self, Equality};
use crate::sql::names::{qualified, quote_name, text_array};
use serde::Deserialize;

pub struct Definition {
    /// Such as `view app.totals`.
    pub label: String,
    /// For each FROM clause, the columns that it equates. Tables are indexes into `Relations::list`.
    pub queries: Vec<Vec<Equality<(usize, KeyColumn)>>>,
}

#[derive(Deserialize)]
struct DefinitionRow {
    kind: String,
    schema: String,
    name: String,
    body: String,
    is_tree: bool,
    /// Each with its table's oid and its number.
    columns: Vec<(u32, i16, KeyColumn)>,
}

#[derive(Deserialize)]
struct Operator {
    oid: u32,
}

pub(super) fn ask(batch: &mut Batch, relations: &Relations, tables: &[usize]) {
    let tables = || tables.iter().map(|table| &relations.list[*table]);
    let oids: Vec<u32> = tables().map(|table| table.oid).collect();
    let names = text_array(tables().map(|table| table.name.as_str()));
    let schemas = text_array(tables().map(|table| table.schema.as_str()));
    let search_path = text_array(relations.search_path.iter().map(String::as_str));
    batch.look_up("definitions", include_str!("views.sql"), &[&oid_array(&oids)]);
    batch.look_up("definitions", include_str!("functions.sql"), &[&names, &schemas, &search_path]);
    batch.look_up("equals", include_str!("equals.sql"), &[]);
}

pub(super) fn read(answers: &Answers, relations: &Relations) -> Result<Vec<Definition>> {
    let equals: Vec<u32> = answers.rows::<Operator>("equals")?.iter().map(|operator| operator.oid).collect();
    let mut definitions = Vec::new();
    for source in answers.rows::<DefinitionRow>("definitions")? {
        let column = |table: u32, fits: &dyn Fn(i16, &KeyColumn) -> bool| {
            let found = source.columns.iter().find(|(oid, number, column)| *oid == table && fits(*number, column))?;
            Some((relations.index_of(table)?, found.2.clone()))
        };
        let queries = if source.is_tree {
            equalities::in_tree(&source.body, &equals, &|table, wanted| column(table, &|number, _| number == wanted))
        } else {
            let table = |name: &[String]| table_oid(relations, &source.schema, name);
            equalities::in_text(&source.body, &table, &|table, name| column(table, &|_, column| column.name == name))
        };
        let is_on_path = relations.search_path.contains(&source.schema);
        let name = if is_on_path { quote_name(&source.name) } else { qualified(&source.schema, &source.name) };
        definitions.push(Definition { label: format!("{} {name}", source.kind), queries });
    }
    Ok(definitions)
}

/// A function's search path is its caller's, which is unknown. Its own schema is the likeliest.
fn table_oid(relations: &Relations, home: &str, name: &[String]) -> Option<u32> {
    let find = |schema: &str, name: &str| {
        let found = relations.list.binary_search_by(|each| (&*each.schema, &*each.name).cmp(&(schema, name)));
        found.ok().map(|index| relations.list[index].oid)
    };
    match name {
        [name] => find(home, name).or_else(|| relations.search_path.iter().find_map(|schema| find(schema, name))),
        [.., schema, name] => find(schema, name),
        [] => None,
    }
}
