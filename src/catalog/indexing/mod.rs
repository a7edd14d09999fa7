//! What index advice needs to know about any number of tables, read in one round trip.

use super::fragments::with_fragments;
use super::hypothetical::HypoPg;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;
use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub struct IndexingFacts {
    /// By schema and name.
    pub tables: HashMap<(String, String), IndexableTable>,
    pub classes: Vec<OperatorClass>,
    /// Those that the planner can turn into index conditions, such as `st_dwithin`.
    pub supported_functions: Vec<String>,
    pub hypopg: Option<HypoPg>,
}

#[derive(Debug, Deserialize)]
pub struct IndexableTable {
    pub schema: String,
    pub name: String,
    pub rows: Option<f64>,
    /// The table itself, a partition's topmost parent or a chunk's hypertable; qualified and quoted.
    pub root: String,
    /// `root` is a partitioned table or a hypertable.
    pub is_partition: bool,
    /// The columns that its policies test. None unless row security binds our role.
    pub policy_columns: Option<Vec<String>>,
    pub columns: Vec<IndexableColumn>,
    /// The valid ones that cover every row.
    pub indexes: Vec<ExistingIndex>,
}

#[derive(Debug, Deserialize)]
pub struct IndexableColumn {
    pub name: String,
    pub type_oid: u32,
    pub modifier: i32,
    /// Grows with the count of distinct values. None without statistics.
    pub distinct_rank: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct ExistingIndex {
    pub name: String,
    pub method: String,
    pub unique: bool,
    /// The key columns; None stands for an expression.
    pub columns: Vec<Option<String>>,
    pub classes: Vec<u32>,
}

/// An operator class, as it applies to one type.
#[derive(Debug, Deserialize)]
pub struct OperatorClass {
    pub type_oid: u32,
    pub oid: u32,
    pub method: String,
    pub schema: String,
    pub name: String,
    pub is_default: bool,
    /// The type that it is declared for, without a schema.
    pub input: String,
    pub fit: Fit,
    pub operators: Vec<ClassOperator>,
}

/// How a class takes a type, the closest first.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Fit {
    Exact,
    Polymorphic,
    /// Through a cast that changes no byte, as from varchar to text.
    Cast,
}

#[derive(Debug, Deserialize)]
pub struct ClassOperator {
    pub name: String,
    pub commutator: Option<String>,
    /// It serves ORDER BY, and not WHERE.
    pub orders: bool,
    pub is_leakproof: bool,
}

#[derive(Deserialize)]
struct SupportedFunction {
    name: String,
}

impl IndexingFacts {
    /// `tables` are schemas and names. Only the columns and functions among `names` are read.
    pub fn load(
        transaction: &mut Transaction,
        tables: &BTreeSet<(&str, &str)>,
        names: &BTreeSet<String>,
    ) -> Result<Self> {
        let schemas = text_array(tables.iter().map(|table| table.0));
        let tables = text_array(tables.iter().map(|table| table.1));
        let names = text_array(names.iter().map(String::as_str));
        let mut batch = Batch::default();
        if transaction.facts().version >= 110000 {
            // Compiling these would take longer than running them. A plan's cost does not depend on it.
            batch.command("SET LOCAL jit = off");
        }
        batch.look_up("tables", &with_fragments(include_str!("tables.sql")), &[&schemas, &tables, &names]);
        batch.look_up("classes", include_str!("classes.sql"), &[&schemas, &tables, &names]);
        batch.look_up("functions", include_str!("functions.sql"), &[&names]);
        HypoPg::look_for(&mut batch);
        let answers = transaction.send(batch)?;
        let tables: Vec<IndexableTable> = answers.rows("tables")?;
        Ok(Self {
            tables: tables.into_iter().map(|table| ((table.schema.clone(), table.name.clone()), table)).collect(),
            classes: answers.rows("classes")?,
            supported_functions: answers
                .rows::<SupportedFunction>("functions")?
                .into_iter()
                .map(|each| each.name)
                .collect(),
            hypopg: answers.rows("hypopg")?.pop(),
        })
    }

    pub fn table(&self, schema: &str, name: &str) -> Option<&IndexableTable> {
        self.tables.get(&(schema.to_owned(), name.to_owned()))
    }
}

impl IndexableTable {
    pub fn column(&self, name: &str) -> Option<&IndexableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}
