//! What must move to a new column that takes the place of an integer one, and what stands in the way.

use crate::db::Batch;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct NarrowColumn {
    pub schema: String,
    pub table_name: String,
    /// As it stands in an index's definition.
    pub printed_name: String,
    pub is_required: bool,
    /// From PostgreSQL 18, NOT NULL is a constraint with a name.
    pub not_null_name: Option<String>,
    pub default_sql: Option<String>,
    /// ALWAYS or BY DEFAULT.
    pub identity: Option<String>,
    pub comment: Option<String>,
    pub obstacles: Vec<Obstacle>,
    pub indexes: Vec<ColumnIndex>,
    /// Those that start at the column, and those that lead to it.
    pub foreign_keys: Vec<ColumnForeignKey>,
    pub sequences: Vec<ColumnSequence>,
}

#[derive(Deserialize)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub name: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    Family,
    NameTaken,
    Dependent,
    SpecialColumn,
    SpecialIndex,
    PartitionedKey,
    NotOwner,
    NoCreate,
    UpdateCode,
    LaterTrigger,
    UncheckedRows,
    RowSecurity,
    Published,
    NoKey,
}

#[derive(Deserialize)]
pub struct ColumnIndex {
    pub name: String,
    pub is_unique: bool,
    pub sql: String,
    /// PRIMARY KEY or UNIQUE, if the index belongs to one.
    pub constraint: Option<String>,
    pub is_replica_identity: bool,
    pub is_clustered: bool,
    pub comment: Option<String>,
    pub constraint_comment: Option<String>,
}

#[derive(Deserialize)]
pub struct ColumnForeignKey {
    pub name: String,
    /// Qualified and quoted.
    pub table: String,
    pub sql: String,
    pub is_valid: bool,
    pub comment: Option<String>,
    /// The column that refers to ours, if it is narrower than a bigint.
    pub narrow_column: Option<String>,
}

#[derive(Deserialize)]
pub struct ColumnSequence {
    /// Qualified and quoted.
    pub name: String,
    pub is_owned: bool,
    pub is_identity: bool,
    pub start: i64,
    pub increment: i64,
    pub cache: i64,
    pub cycles: bool,
    /// None for a bound that is only the type's.
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub comment: Option<String>,
    pub grants: Vec<SequenceGrant>,
}

#[derive(Deserialize)]
pub struct SequenceGrant {
    pub privilege: String,
    /// As SQL.
    pub role: String,
    pub may_grant: bool,
}

/// The answer is `column`, with no row unless that is a smallint or an integer. It needs PostgreSQL 12.
pub fn ask_column(batch: &mut Batch, table: u32, column: &str, new_column: &str, trigger: &str) {
    batch.look_up("column", include_str!("column.sql"), &[&table.to_string(), column, new_column, trigger]);
}
