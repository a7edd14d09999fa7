//! The objects that stand by themselves in a schema.

use super::{Constraint, DescribedColumn, DescribedIndex, ExtendedStatistics, Ownership, Policy, TriggerOrRule};
use serde::Deserialize;

/// A table or view of any kind.
#[derive(Deserialize)]
pub struct DescribedRelation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// `pg_class.relkind`.
    pub kind: char,
    pub is_unlogged: bool,
    #[serde(flatten)]
    pub ownership: Ownership,
    pub comment: Option<String>,
    pub of_type: Option<String>,
    /// What it inherits from, or is a partition of.
    pub parents: Vec<String>,
    pub partition_bound: Option<String>,
    /// The columns that the bound is about.
    pub parent_key: Vec<String>,
    pub partition_key: Option<String>,
    pub access_method: Option<String>,
    /// Each is `name=value`, as are all options.
    pub options: Vec<String>,
    pub tablespace: Option<String>,
    pub server: Option<String>,
    pub foreign_options: Vec<String>,
    pub query: Option<String>,
    /// The extension that spreads its rows over chunks or servers.
    pub managed_by: Option<String>,
    #[serde(default)]
    pub is_populated: bool,
    /// `pg_class.relreplident`.
    #[serde(default)]
    pub replica_identity: char,
    #[serde(default)]
    pub has_row_security: bool,
    #[serde(default)]
    pub forces_row_security: bool,
    #[serde(skip)]
    pub columns: Vec<DescribedColumn>,
    #[serde(skip)]
    pub constraints: Vec<Constraint>,
    #[serde(skip)]
    pub indexes: Vec<DescribedIndex>,
    #[serde(skip)]
    pub triggers: Vec<TriggerOrRule>,
    #[serde(skip)]
    pub rules: Vec<TriggerOrRule>,
    #[serde(skip)]
    pub policies: Vec<Policy>,
    #[serde(skip)]
    pub statistics: Vec<ExtendedStatistics>,
}

#[derive(Deserialize)]
pub struct DescribedSequence {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub is_unlogged: bool,
    pub data_type: String,
    pub start: i64,
    pub increment: i64,
    pub least: i64,
    pub most: i64,
    pub cache: i64,
    pub cycles: bool,
    #[serde(flatten)]
    pub ownership: Ownership,
    pub comment: Option<String>,
    pub column: Option<OwningColumn>,
}

#[derive(Deserialize)]
pub struct OwningColumn {
    pub relation: u32,
    /// The table's name, qualified and quoted.
    pub table: String,
    pub is_unlogged: bool,
    pub name: String,
    /// `pg_attribute.attidentity`, if the sequence is the column's identity.
    pub identity: Option<char>,
}

#[derive(Deserialize)]
pub struct DescribedFunction {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// `pg_proc.prokind`.
    pub kind: char,
    /// The arguments that tell it from its overloads.
    pub arguments: String,
    /// It runs with its owner's rights.
    pub is_definer: bool,
    /// Its CREATE statement. An aggregate has `properties` instead.
    pub definition: Option<String>,
    pub properties: Vec<String>,
    #[serde(flatten)]
    pub ownership: Ownership,
    pub comment: Option<String>,
}

#[derive(Deserialize)]
pub struct Type {
    pub oid: u32,
    /// The oid of the relation that holds a composite type's columns.
    pub(super) relation: u32,
    pub schema: String,
    pub name: String,
    /// `pg_type.typtype`.
    pub kind: char,
    pub labels: Vec<String>,
    /// What a domain is over.
    pub base: Option<String>,
    pub collation: Option<String>,
    pub is_not_null: bool,
    pub default: Option<String>,
    /// Of a range or base type, as CREATE TYPE takes them.
    pub properties: Vec<String>,
    #[serde(flatten)]
    pub ownership: Ownership,
    pub comment: Option<String>,
    #[serde(skip)]
    pub columns: Vec<DescribedColumn>,
    #[serde(skip)]
    pub constraints: Vec<Constraint>,
}

impl DescribedRelation {
    pub fn primary_key(&self) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.kind == 'p')
    }

    /// Whether TimescaleDB made it to hold another relation's rows.
    pub fn is_chunk(&self) -> bool {
        self.schema == "_timescaledb_internal"
    }

    /// Whether a failed build left this index. On a partitioned table, an invalid one only waits for its partitions.
    pub fn is_left_over(&self, index: &DescribedIndex) -> bool {
        !index.is_valid && self.kind != 'p'
    }
}
