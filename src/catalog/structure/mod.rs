//! The light model of what tables hold: columns, keys and indexes, with the enums and functions beside them. It takes
//! no lock on a table, so it can cover a whole database while others change it.

use super::fragments::with_fragments;
use super::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::quote_text;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub table: u32,
    pub name: String,
    pub type_name: String,
    pub nullable: bool,
    pub comment: Option<String>,
    /// Words to show after its type, such as `VIRTUAL`.
    pub mark: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub child: u32,
    pub child_name: String,
    pub columns: Vec<String>,
    pub parent: u32,
    pub parent_columns: Vec<String>,
    /// Declared on partitions of `child`, and not on itself.
    pub on_partition: bool,
    #[serde(default)]
    pub not_enforced: bool,
    /// The last column is a range, which the parent's ranges must cover.
    #[serde(default)]
    pub period: bool,
    /// Whether the key starts at the table that was asked about. This and `definition` are set only when one table's
    /// keys were asked for.
    pub outgoing: bool,
    pub definition: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct UniqueKey {
    pub table: u32,
    pub primary: bool,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Index {
    pub oid: u32,
    pub table: u32,
    /// Qualified and quoted.
    pub name: String,
    pub method: String,
    /// The key columns; None stands for an expression.
    pub columns: Vec<Option<String>>,
    /// For comparing indexes: each column with its operator class, collation and order.
    pub signature: Vec<String>,
    /// For comparing indexes: the expressions and the predicate.
    pub expressions: String,
    pub primary: bool,
    pub unique: bool,
    /// Unique, or an exclusion constraint.
    pub enforces: bool,
    pub partial: bool,
    pub valid: bool,
    /// Writes keep it up to date. If it is unique it then refuses duplicates, even while it is invalid.
    pub ready: bool,
    /// For comparing indexes: storage parameters, for methods whose searches they change.
    pub options: Option<String>,
    /// For comparing indexes: what it enforces, and when.
    pub rules: String,
    /// A constraint, a foreign key, the replica identity or CLUSTER names this very index.
    pub required: bool,
    /// Set if the predicate says only that these columns are not null.
    pub not_null_columns: Option<Vec<String>>,
    /// The partitioned index that it is a part of.
    pub parent: Option<u32>,
    pub partitioned: bool,
    pub scans: i64,
    pub bytes: i64,
}

#[derive(Deserialize)]
pub struct Enum {
    pub is_usable: bool,
    /// Qualified and quoted.
    pub name: String,
    pub schema: String,
    pub labels: Vec<String>,
}

#[derive(Deserialize)]
pub struct FunctionSummary {
    pub is_usable: bool,
    pub schema: String,
    pub name: String,
    pub arguments: String,
    pub returns: Option<String>,
    pub in_extension: bool,
    pub comment: Option<String>,
}

/// A foreign key with only its first column, which is cheap to read for a whole database.
#[derive(Deserialize)]
pub struct BriefForeignKey {
    pub child: u32,
    pub parent: u32,
    pub column: String,
}

/// A hash of a table's columns, by which the copies of a table in other schemas are recognised.
#[derive(Deserialize)]
pub struct ColumnsDigest {
    pub table: u32,
    pub digest: Option<String>,
}

/// What can be known of the whole database before any table is chosen. What was not asked for is empty.
pub struct DatabaseSurvey {
    pub references: Vec<BriefForeignKey>,
    pub enums: Vec<Enum>,
    pub functions: Vec<FunctionSummary>,
    pub shapes: Vec<ColumnsDigest>,
}

/// The columns and keys of some tables.
pub struct ColumnsAndKeys {
    tables: Vec<u32>,
    pub columns: Vec<TableColumn>,
    pub unique_keys: Vec<UniqueKey>,
    pub foreign_keys: Vec<ForeignKey>,
}

impl DatabaseSurvey {
    pub fn ask(batch: &mut Batch, with_functions: bool, with_shapes: bool) {
        batch.look_up("brief_keys", include_str!("references.sql"), &[]);
        batch.look_up("enums", include_str!("enums.sql"), &[]);
        if with_functions {
            batch.look_up("functions", include_str!("functions.sql"), &["false"]);
        }
        if with_shapes {
            batch.look_up("shapes", include_str!("shapes.sql"), &[]);
        }
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        Ok(Self {
            references: answers.rows("brief_keys")?,
            enums: answers.rows("enums")?,
            functions: answers.rows("functions")?,
            shapes: answers.rows("shapes")?,
        })
    }
}

impl ColumnsAndKeys {
    /// `tables` is SQL for an array of oids.
    pub fn ask(batch: &mut Batch, tables: &str) {
        Self::ask_columns(batch, tables);
        batch.look_up("unique_keys", &include_str!("unique_keys.sql").replace("$1", tables), &[]);
        ask_foreign_keys(batch, "0", tables);
    }

    pub fn ask_columns(batch: &mut Batch, tables: &str) {
        batch.look_up("table_columns", &with_fragments(include_str!("columns.sql")).replace("$1", tables), &[]);
    }

    /// `tables` are those that were asked about.
    pub fn read(answers: &Answers, tables: Vec<u32>) -> Result<Self> {
        let mut columns = Vec::new();
        read_each_column(answers, &mut |column| columns.push(column))?;
        let unique_keys = answers.rows("unique_keys")?;
        Ok(Self { tables, columns, unique_keys, foreign_keys: read_foreign_keys(answers)? })
    }

    /// Gives the columns and keys of exactly these tables. It asks the server again unless it has them all already.
    pub fn of(mut self, transaction: &mut Transaction, tables: Vec<u32>) -> Result<Self> {
        if !self.covers(&tables) {
            let mut batch = Batch::default();
            Self::ask(&mut batch, &quote_text(&oid_array(&tables)));
            return Self::read(&transaction.send(batch)?, tables);
        }
        self.columns.retain(|column| tables.contains(&column.table));
        self.unique_keys.retain(|key| tables.contains(&key.table));
        self.foreign_keys.retain(|key| tables.contains(&key.child));
        Ok(Self { tables, ..self })
    }

    /// Passes on each column of these tables, in order. It asks the server again unless it has them all already.
    pub fn each_column(
        &self,
        transaction: &mut Transaction,
        tables: &[u32],
        take: &mut dyn FnMut(TableColumn),
    ) -> Result<()> {
        if !self.covers(tables) {
            return each_column(transaction, tables, take);
        }
        for table in tables {
            self.columns.iter().filter(|column| column.table == *table).cloned().for_each(&mut *take);
        }
        Ok(())
    }

    fn covers(&self, tables: &[u32]) -> bool {
        tables.iter().all(|table| self.tables.contains(table))
    }
}

/// Asks for what `read_foreign_keys` takes. The arguments are SQL for the `$1` and `$2` of `foreign_keys.sql`.
pub fn ask_foreign_keys(batch: &mut Batch, both_ways: &str, own: &str) {
    batch.look_up("foreign_keys", &include_str!("foreign_keys.sql").replace("$1", both_ways).replace("$2", own), &[]);
}

pub fn read_foreign_keys(answers: &Answers) -> Result<Vec<ForeignKey>> {
    answers.rows("foreign_keys").map(without_repeats)
}

/// The columns of these tables, in their order. They are not collected, since a large database has very many.
pub fn each_column(transaction: &mut Transaction, tables: &[u32], take: &mut dyn FnMut(TableColumn)) -> Result<()> {
    let mut batch = Batch::default();
    ColumnsAndKeys::ask_columns(&mut batch, &quote_text(&oid_array(tables)));
    read_each_column(&transaction.send(batch)?, take)
}

fn read_each_column(answers: &Answers, take: &mut dyn FnMut(TableColumn)) -> Result<()> {
    #[derive(Deserialize)]
    struct ColumnsOfTable {
        oid: u32,
        columns: Vec<ColumnTexts>,
    }
    #[derive(Deserialize)]
    struct ColumnTexts(String, String, String, Option<String>, Option<String>);

    for row in answers.each_row("table_columns") {
        let ColumnsOfTable { oid, columns } = row?;
        for ColumnTexts(name, type_name, nullable, comment, mark) in columns {
            take(TableColumn { table: oid, name, type_name, nullable: nullable == "true", comment, mark });
        }
    }
    Ok(())
}

/// Keeps one of the keys that several partitions of a table each declare.
fn without_repeats(mut keys: Vec<ForeignKey>) -> Vec<ForeignKey> {
    let mut seen = std::collections::HashSet::new();
    keys.retain(|key| seen.insert((key.child, key.columns.clone(), key.parent, key.parent_columns.clone())));
    keys
}

/// Every function, the system's included, and the schemas in which a bare name is looked for.
pub fn functions_and_search_path(transaction: &mut Transaction) -> Result<(Vec<FunctionSummary>, Vec<String>)> {
    let mut batch = Batch::default();
    batch.ask_search_path();
    batch.look_up("functions", include_str!("functions.sql"), &["true"]);
    let answers = transaction.send(batch)?;
    Ok((answers.rows("functions")?, answers.search_path()))
}
