//! The columns that a role may read.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct ReadableRelation {
    pub schema: String,
    pub name: String,
    pub columns: Vec<String>,
    pub has_others: bool,
}

/// For the relations of these names, in any schema.
pub fn columns<'a>(
    transaction: &mut Transaction,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<ReadableRelation>> {
    transaction.look_up(include_str!("readable.sql"), &[&text_array(names)])
}
