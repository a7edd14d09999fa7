//! What belongs to a relation or a type.

use super::Grant;
use crate::catalog::fragments::with_fragments;
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct DescribedColumn {
    pub(super) relation: u32,
    pub name: String,
    /// `pg_attribute.attnum`.
    pub number: i16,
    pub data_type: String,
    /// The oid and modifier of its type, or of its domain's base type.
    pub base_type: (u32, i32),
    /// This and `storage` are set only where they differ from the type's own.
    pub collation: Option<String>,
    /// The column itself is declared NOT NULL.
    pub is_not_null: bool,
    /// Unlike `is_not_null`, this heeds its domain, and whether a NOT NULL has been validated.
    pub may_be_null: bool,
    /// Its domain's base type and constraints. This and `enum_labels` are read only for display.
    pub domain: Option<String>,
    /// The labels of an enum, of an array of one, or of a domain over one.
    pub enum_labels: Option<Vec<String>>,
    /// Declared by its own table, and not only inherited.
    pub is_local: bool,
    /// The default, or what it is generated from.
    pub expression: Option<String>,
    /// This and the next four fields hold the code letters of `pg_attribute`.
    pub generated: Option<char>,
    pub identity: Option<char>,
    pub storage: Option<char>,
    pub compression: Option<char>,
    pub type_storage: char,
    pub in_parents: Option<ColumnInParents>,
    pub statistics: Option<i32>,
    pub options: Option<Vec<String>>,
    pub foreign_options: Option<Vec<String>>,
    pub acl: Option<Vec<Grant>>,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct ColumnInParents {
    pub is_not_null: bool,
    pub has_default: bool,
}

#[derive(Deserialize)]
pub struct Constraint {
    pub(super) relation: u32,
    pub(super) domain: u32,
    pub name: String,
    /// `pg_constraint.contype`. NOT NULL is a constraint from PostgreSQL 18, and for domains from 17.
    pub kind: char,
    pub definition: String,
    pub is_valid: bool,
    pub is_local: bool,
    /// The column of a NOT NULL.
    pub column: Option<String>,
    pub comment: Option<String>,
}

#[derive(Deserialize)]
pub struct DescribedIndex {
    pub(super) relation: u32,
    pub name: String,
    pub definition: String,
    /// Whether it enforces a constraint, which then has the same name.
    pub backs_constraint: bool,
    pub is_valid: bool,
    pub is_clustered: bool,
    #[serde(default)]
    pub is_replica_identity: bool,
    pub options: Vec<String>,
    pub tablespace: Option<String>,
    /// An expression's position, and its statistics target.
    #[serde(default)]
    pub statistics: Vec<(i32, i32)>,
    pub comment: Option<String>,
}

/// An example of an index that some of a table's partitions or other descendants have, and the table itself lacks.
#[derive(Deserialize)]
pub struct DescendantIndex {
    pub name: String,
    pub definition: String,
    pub is_valid: bool,
    /// How many descendants have such an index.
    pub table_count: u64,
}

/// A trigger or a rule.
#[derive(Deserialize)]
pub struct TriggerOrRule {
    pub(super) relation: u32,
    pub name: String,
    pub definition: String,
    /// As in `pg_trigger.tgenabled`.
    pub state: char,
    /// Set for a partition's copy of its parent's trigger.
    pub parent_state: Option<char>,
    pub comment: Option<String>,
}

#[derive(Deserialize)]
pub struct Policy {
    pub(super) relation: u32,
    pub name: String,
    /// `pg_policy.polcmd`.
    pub command: char,
    pub is_permissive: bool,
    /// Empty for PUBLIC.
    pub roles: Vec<String>,
    pub using: Option<String>,
    pub with_check: Option<String>,
    pub comment: Option<String>,
}

/// What CREATE STATISTICS makes.
#[derive(Deserialize)]
pub struct ExtendedStatistics {
    pub(super) relation: u32,
    pub schema: String,
    pub name: String,
    pub definition: String,
    pub owner: String,
    pub target: Option<i32>,
    pub comment: Option<String>,
}

impl DescendantIndex {
    /// `oid` is SQL for the table's oid.
    pub fn ask(batch: &mut Batch, oid: &str) {
        batch.look_up(
            "descendant_indexes",
            &with_fragments(include_str!("descendant_indexes.sql")).replace("$1", oid),
            &[],
        );
    }

    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("descendant_indexes")
    }
}
