//! What running a script needs to know.

use super::counting;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{quote_name, text_array};
use serde::Deserialize;
use std::collections::HashSet;

#[derive(Deserialize)]
struct NameRow {
    name: String,
}

/// Those of these names, which have no schema, that a table of more than `bytes` may go by.
pub fn large_tables(transaction: &mut Transaction, names: HashSet<&str>, bytes: u64) -> Result<HashSet<String>> {
    let params = [text_array(names.iter().copied()), bytes.to_string()];
    let sql = include_str!("large_tables.sql");
    // A table that someone else has locked has no size.
    Ok(match transaction.tentatively(|transaction| transaction.look_up::<NameRow>(sql, &[&params[0], &params[1]]))? {
        Some(tables) => tables.into_iter().map(|table| table.name).collect(),
        None => names.into_iter().map(str::to_owned).collect(),
    })
}

/// Those of these names, which have no schema, that a relation has.
pub fn existing_names(transaction: &mut Transaction, names: HashSet<&str>) -> Result<HashSet<String>> {
    let sql = "SELECT relname AS name FROM pg_class WHERE relname = ANY ($1::name[])";
    let found: Vec<NameRow> = transaction.look_up(sql, &[&text_array(names)])?;
    Ok(found.into_iter().map(|relation| relation.name).collect())
}

/// Makes the checks that are waiting for COMMIT, and leaves their constraints deferred.
pub fn settle_constraints(transaction: &mut Transaction) -> Result<()> {
    let deferred: Vec<NameRow> = transaction.look_up(include_str!("deferred.sql"), &[])?;
    let names = deferred.iter().map(|constraint| constraint.name.as_str()).collect::<Vec<_>>().join(", ");
    if !names.is_empty() {
        transaction.send(Batch::of(format!("SET CONSTRAINTS {names} IMMEDIATE; SET CONSTRAINTS {names} DEFERRED")))?;
    }
    Ok(())
}

/// What `name` means on the caller's search path, in a form that means the same on any other.
pub fn qualified_name(transaction: &mut Transaction, name: &str) -> Result<String> {
    if let Some(relation) = counting::named(transaction, name.to_owned())? {
        return Ok(relation.name);
    }
    let schema = transaction.send(Batch::of("SELECT pg_catalog.current_schema() AS first"))?.texts("first").concat();
    Ok(format!("{}.{name}", quote_name(if schema.is_empty() { "pg_temp" } else { &schema })))
}
