//! What decides how rows can be loaded into a table.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::names::{quote_name, text_array};
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct LoadedTable {
    /// COPY is refused under row security, and passes over rules.
    pub needs_insert: bool,
    pub columns: Vec<LoadedColumn>,
    /// Those that ON CONFLICT can name, with the primary key first.
    pub keys: Vec<Vec<String>>,
}

#[derive(Clone, Default, Deserialize)]
pub struct LoadedColumn {
    pub name: String,
    pub type_name: String,
    /// The bare name of its type, or of the one under its domain. Empty for an array.
    pub base_type: String,
    /// It is NOT NULL, and has no value unless it is given one.
    pub is_required: bool,
    pub is_generated: bool,
    pub is_always_identity: bool,
    /// The sequence that it owns, if it also leads an index.
    pub sequence: Option<String>,
}

#[derive(Deserialize)]
struct Found<T> {
    found: T,
}

pub fn table(transaction: &mut Transaction, oid: u32) -> Result<LoadedTable> {
    Ok(transaction.look_up(include_str!("table.sql"), &[&oid.to_string()])?.pop().unwrap_or_default())
}

/// The schema in which CREATE TABLE puts a bare name.
pub fn creation_schema(transaction: &mut Transaction) -> Result<Option<String>> {
    let mut batch = crate::db::Batch::default();
    batch.ask_search_path();
    Ok(transaction.send(batch)?.search_path().into_iter().find(|schema| !schema.starts_with("pg_")))
}

/// For each bare name of a type, SQL for the type of that name here, or for text.
pub fn types_named(transaction: &mut Transaction, names: &[&str]) -> Result<Vec<String>> {
    let rows: Vec<Found<String>> = transaction.look_up(include_str!("types.sql"), &[&text_array(names.to_vec())])?;
    Ok(rows.into_iter().map(|row| row.found).collect())
}

/// The column's greatest value, if the sequence has yet to give it. `table` and `sequence` are SQL.
pub fn value_ahead_of(
    transaction: &mut Transaction,
    table: &str,
    column: &str,
    sequence: &str,
) -> Result<Option<String>> {
    let sql = format!(
        "SELECT m.greatest::text AS found FROM (SELECT max({}) AS greatest FROM {table}) m, {sequence} s \
         WHERE m.greatest >= s.last_value::numeric + s.is_called::int",
        quote_name(column)
    );
    Ok(transaction.look_up::<Found<String>>(&sql, &[])?.pop().map(|row| row.found))
}
