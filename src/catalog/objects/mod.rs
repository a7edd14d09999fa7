//! Objects of every kind: found by name, and what depends on them.

use super::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{qualified, quote_name, quote_text, text_array};
use serde::Deserialize;

/// More than this would not fit in a result of the default size.
const MOST_DEPENDENTS: &str = "2000";

#[derive(Clone, Deserialize)]
pub struct CatalogObject {
    /// Such as `materialized view`.
    pub kind: String,
    catalog: u32,
    /// For a column, its table's.
    pub oid: u32,
    pub schema: String,
    /// The name as it was asked for, which may be longer than the server keeps.
    pub wanted: String,
    pub name: String,
    /// The table of an index, trigger or column.
    pub relation: Option<u32>,
    pub table: Option<String>,
    number: i32,
    /// A function's arguments in each way that the server prints them, bare types first.
    pub signatures: Vec<String>,
    pub extension: Option<String>,
}

#[derive(Deserialize)]
pub struct ObjectName {
    pub schema: String,
    pub table: Option<String>,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Dependent {
    pub kind: String,
    pub name: String,
    /// The view by which a view depends on it.
    pub through: Option<String>,
    /// How many dependents there are, named or not.
    pub total: usize,
}

impl CatalogObject {
    pub fn ask<'a>(batch: &mut Batch, names: impl IntoIterator<Item = &'a str>) {
        batch.ask_search_path();
        batch.look_up("objects", include_str!("named.sql"), &[&text_array(names)]);
    }

    /// Relations first, then types, functions, columns and triggers.
    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("objects")
    }

    pub fn is_function(&self) -> bool {
        !self.signatures.is_empty()
    }

    /// The table within which its name is unique, if it is not the schema.
    pub fn scope(&self) -> Option<&str> {
        self.table.as_deref().filter(|_| self.kind != "index")
    }

    pub fn sql_name(&self) -> String {
        dotted(&self.schema, self.scope(), &self.name)
    }
}

impl ObjectName {
    /// A table's columns and triggers or, without one, every object of the user's.
    pub fn load(transaction: &mut Transaction, table: Option<u32>) -> Result<Vec<Self>> {
        transaction.look_up(include_str!("names.sql"), &[&table.unwrap_or(0).to_string()])
    }

    pub fn sql_name(&self) -> String {
        dotted(&self.schema, self.table.as_deref(), &self.name)
    }
}

impl Dependent {
    /// `objects` are one object, or the overloads of a function.
    pub fn ask(batch: &mut Batch, objects: &[CatalogObject]) {
        let oids: Vec<u32> = objects.iter().map(|object| object.oid).collect();
        let (catalog, number) = (objects[0].catalog.to_string(), objects[0].number.to_string());
        let params = [&catalog, &oid_array(&oids), &number, MOST_DEPENDENTS];
        batch.look_up("dependents", include_str!("dependents.sql"), &params);
    }

    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("dependents")
    }
}

/// The function that the caller's SQL would mean by this signature, in which types may have any of their names.
pub fn function_with_signature(transaction: &mut Transaction, signature: &str) -> Result<Option<u32>> {
    let sql = format!("SELECT pg_catalog.to_regprocedure({})::pg_catalog.oid AS function", quote_text(signature));
    let answers = transaction.tentatively(|transaction| transaction.send(Batch::of(sql)))?;
    Ok(answers.and_then(|answers| answers.texts("function").pop()?.parse().ok()))
}

fn dotted(schema: &str, table: Option<&str>, name: &str) -> String {
    match table {
        Some(table) => format!("{}.{}", qualified(schema, table), quote_name(name)),
        None => qualified(schema, name),
    }
}
