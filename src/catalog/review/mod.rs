//! What a review needs to know about a table.

use super::fragments::with_fragments;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct ReviewSurroundings {
    pub role: String,
    pub is_superuser: bool,
    pub may_copy: bool,
    pub counts_scans: bool,
    /// `pg_event_trigger.evtenabled` of each.
    pub writing_event_triggers: Vec<char>,
}

#[derive(Deserialize)]
pub struct NamedRelation {
    pub oid: u32,
    pub schema: String,
    /// As it was asked for.
    pub name: String,
    pub indexed_table: Option<u32>,
}

#[derive(Deserialize)]
pub struct FoundTable {
    pub oid: u32,
}

#[derive(Default, Deserialize)]
pub struct TableFacts {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// `pg_class.relkind`.
    pub kind: char,
    pub is_unlogged: bool,
    pub bytes: u64,
    /// The partitions and children that hold rows, at any depth, as SQL.
    pub partitions: Vec<String>,
    /// All partitions and children, at any depth.
    pub descendants: Vec<u32>,
    pub has_index: bool,
    pub is_clustered: bool,
    /// The extension that keeps the table's rows elsewhere, and has its own rules for DDL.
    pub managed_by: Option<String>,
    pub default_partition: Option<u32>,
    pub parent: Option<u32>,
    pub tablespace: Option<String>,
    pub access_method: Option<String>,
    pub refreshes_concurrently: bool,
    /// The columns that come first in some index.
    pub indexed_columns: Vec<String>,
    /// The keys that start at the table or a descendant, and those that lead to one.
    pub foreign_keys: Vec<ForeignKeyFacts>,
}

#[derive(Deserialize)]
pub struct ForeignKeyFacts {
    pub oid: u32,
    pub name: String,
    pub is_valid: bool,
    pub from: u32,
    pub to: u32,
    pub from_columns: Vec<String>,
    pub to_columns: Vec<String>,
}

/// A table's columns, constraints and indexes, without defaults and foreign keys.
#[derive(Clone, Default, Deserialize)]
pub struct Layout {
    pub columns: Vec<LayoutColumn>,
    /// All but the CHECKs.
    pub constraints: Vec<LayoutConstraint>,
    pub checks: Vec<LayoutCheck>,
    /// After a trial, the names of the CHECKs that its copy began with.
    #[serde(skip)]
    pub tried_checks: Vec<String>,
    pub indexes: Vec<String>,
    pub partition_key: Option<String>,
    pub partition_condition: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct LayoutColumn {
    pub name: String,
    pub not_null: bool,
    /// The type as SQL, with the column's collation and generating expression.
    #[serde(rename = "type")]
    pub type_sql: String,
}

#[derive(Clone, Deserialize)]
pub struct LayoutConstraint {
    pub name: String,
    pub sql: String,
}

#[derive(Clone, Deserialize)]
pub struct LayoutCheck {
    pub name: String,
    pub sql: String,
    pub columns: Vec<String>,
}

/// An object that keeps a column's type from being changed.
#[derive(Deserialize)]
pub struct ColumnDependent {
    /// Such as `view public.totals`.
    pub label: String,
    /// Itself, and all that it depends on at any depth. It cannot outlast any of them.
    pub needs: Vec<NeededObject>,
}

#[derive(Deserialize)]
pub struct NeededObject {
    pub kind: String,
    /// The relation that it is, or is a part of.
    pub table: Option<u32>,
    /// Without its schema or table.
    pub name: String,
}

pub fn surroundings(transaction: &mut Transaction) -> Result<ReviewSurroundings> {
    let mut batch = Batch::default();
    batch.look_up("surroundings", include_str!("surroundings.sql"), &[]);
    Ok(transaction.send(batch)?.rows("surroundings")?.remove(0))
}

pub fn named(transaction: &mut Transaction, names: &[String]) -> Result<Vec<NamedRelation>> {
    let mut batch = Batch::default();
    batch.look_up("named", include_str!("named.sql"), &[&serde_json::Value::from(names).to_string()]);
    transaction.send(batch)?.rows("named")
}

pub fn stored_tables(transaction: &mut Transaction) -> Result<Vec<u32>> {
    let mut batch = Batch::default();
    batch.look_up("stored", include_str!("stored.sql"), &[]);
    Ok(transaction.send(batch)?.rows::<FoundTable>("stored")?.iter().map(|table| table.oid).collect())
}

pub fn ask_typed_tables(batch: &mut Batch, type_name: String) {
    batch.look_up_about(vec![type_name], "typed", include_str!("typed.sql"), &[]);
}

/// Without `measures_files`, the size is that of the last VACUUM or ANALYZE.
pub fn ask_tables(batch: &mut Batch, oids: &[u32], measures_files: bool) {
    let oids: Vec<String> = oids.iter().map(u32::to_string).collect();
    let oids = format!("{{{}}}", oids.join(","));
    batch.look_up("facts", &with_fragments(include_str!("table.sql")), &[&oids, &measures_files.to_string()]);
}

pub fn ask_dependents(batch: &mut Batch, table: u32, column: &str) {
    batch.look_up("dependents", &with_fragments(include_str!("dependents.sql")), &[&table.to_string(), column]);
}

pub fn ask_layout(batch: &mut Batch, oid: u32) {
    batch.look_up("layout", include_str!("layout.sql"), &[&oid.to_string()]);
}

pub fn ask_layout_by_name(batch: &mut Batch, name: &str) {
    batch.look_up_about(vec![name.to_owned()], "layout", include_str!("layout.sql"), &["0"]);
}
