//! Relations with all their columns, each marked as masked or not.

use crate::config::MaskPatterns;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::secrets::relation::Relation;
use crate::sql::names::text_array;
use serde::Deserialize;
use std::collections::BTreeSet;

const RELATIONS: &str = include_str!("relations.sql");

/// The relations of these names, in any schema. One round trip.
pub fn named(
    transaction: &mut Transaction,
    patterns: &MaskPatterns,
    names: &BTreeSet<String>,
) -> Result<Vec<Relation>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut batch = Batch::default();
    batch.look_up("secret_columns", RELATIONS, &[&text_array(names.iter().map(String::as_str))]);
    let relations: Vec<Relation> = transaction.send(batch)?.rows("secret_columns")?;
    Ok(relations.into_iter().map(|relation| relation.marked(patterns)).collect())
}

/// Every relation that has a masked column.
pub fn all(transaction: &mut Transaction, patterns: &MaskPatterns) -> Result<Vec<Relation>> {
    let mut relations = Vec::new();
    transaction.look_up_each(RELATIONS, &["{}"], |relation: Relation| {
        relations.extend(Some(relation.marked(patterns)).filter(Relation::has_masked));
    })?;
    Ok(relations)
}

/// The bodies of the functions of these names, and of the triggers on the tables of these names.
pub fn code(transaction: &mut Transaction, names: &BTreeSet<String>) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Function {
        body: String,
    }
    let names = text_array(names.iter().map(String::as_str));
    let functions: Vec<Function> = transaction.look_up(include_str!("code.sql"), &[&names])?;
    Ok(functions.into_iter().map(|function| function.body).collect())
}
