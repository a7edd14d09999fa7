//! What decides how a table's rows can be compared: its columns' types and its keys.

use super::relations::Relation;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::qualified;
use serde::Deserialize;

pub struct ComparableTable {
    /// Qualified and quoted.
    pub name: String,
    pub columns: Vec<ComparableColumn>,
    pub keys: Vec<RowKey>,
    /// As in `server_version_num`.
    pub version: u32,
    pub sql_ascii: bool,
}

#[derive(Clone, Deserialize)]
pub struct ComparableColumn {
    pub name: String,
    pub declared_type: String,
    /// `typname`, or empty for a type that is not built in.
    pub built_in_type: String,
    pub is_readable: bool,
}

#[derive(Deserialize)]
pub struct RowKey {
    pub is_primary: bool,
    pub columns: Vec<String>,
}

impl ComparableTable {
    pub fn load(transaction: &mut Transaction, relation: &Relation) -> Result<Self> {
        let (oid, mut batch) = (relation.oid.to_string(), Batch::default());
        batch.look_up("columns", include_str!("columns.sql"), &[&oid]);
        batch.look_up("keys", include_str!("keys.sql"), &[&oid]);
        let answers = transaction.send(batch)?;
        Ok(Self {
            name: qualified(&relation.schema, &relation.name),
            columns: answers.rows("columns")?,
            keys: answers.rows("keys")?,
            version: transaction.facts().version,
            sql_ascii: transaction.facts().sql_ascii,
        })
    }

    pub fn column(&self, name: &str) -> Option<&ComparableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}
