//! Reads the facts that joins are found from: every table's keys in one round trip, and statistics and definitions in another.

mod definitions;

pub use definitions::Definition;

use super::relations::Relations;
use crate::db::{Batch, Session, Transaction};
use crate::error::Result;
use serde::Deserialize;

pub struct JoinSchema {
    pub relations: Relations,
    pub keys: Vec<DeclaredKey>,
    /// In the order of `relations.list`.
    pub tables: Vec<TableKeys>,
}

#[derive(Deserialize)]
pub struct DeclaredKey {
    pub child: u32,
    pub columns: Vec<String>,
    pub parent: u32,
    pub parent_columns: Vec<String>,
    pub nullable: bool,
    /// Its last column is a range of time.
    #[serde(default)]
    pub has_period: bool,
    #[serde(default)]
    pub is_unenforced: bool,
}

#[derive(Clone, Default, Deserialize)]
pub struct TableKeys {
    oid: u32,
    /// The primary key comes first.
    pub unique_keys: Vec<UniqueColumns>,
    /// Only the columns that may be a key or refer to one.
    pub columns: Vec<KeyColumn>,
}

#[derive(Clone, Deserialize)]
pub struct UniqueColumns {
    pub primary: bool,
    pub columns: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct KeyColumn {
    pub name: String,
    pub type_oid: u32,
    pub nullable: bool,
}

#[derive(Deserialize)]
pub struct ColumnStatistics {
    pub table: u32,
    pub column: String,
    /// As in `pg_stats`: below zero, it is a share of the rows.
    pub distinct: Option<f64>,
    /// The least and greatest values that the statistics hold, if the column is an integer.
    pub least: Option<f64>,
    pub greatest: Option<f64>,
    /// All the labels of the column's type, if that is an enum.
    pub labels: Vec<String>,
    /// The commonest values of a text column whose name ends in `type`.
    pub common: Vec<String>,
}

impl TableKeys {
    /// Whether no two rows can agree on all these columns.
    pub fn are_unique(&self, columns: &[String]) -> bool {
        self.unique_keys.iter().any(|key| key.columns.iter().all(|column| columns.contains(column)))
    }
}

/// Begins a catalog read, and reads every table's keys in the same round trip.
pub fn schema(session: &mut Session) -> Result<(Transaction<'_>, JoinSchema)> {
    let (transaction, answers) = session.read_catalog(&|batch| {
        Relations::ask(batch, "");
        batch.look_up("keys", include_str!("keys.sql"), &[]);
        batch.look_up("tables", include_str!("tables.sql"), &[]);
    })?;
    let relations = Relations::read(&answers)?;
    let mut tables = vec![TableKeys::default(); relations.list.len()];
    for table in answers.rows::<TableKeys>("tables")? {
        if let Some(index) = relations.index_of(table.oid).filter(|index| relations.list[*index].oid == table.oid) {
            tables[index] = table;
        }
    }
    Ok((transaction, JoinSchema { relations, keys: answers.rows("keys")?, tables }))
}

/// The statistics of `columns`, each a table's oid and a name, and the definitions that involve `tables`.
pub fn evidence(
    transaction: &mut Transaction,
    relations: &Relations,
    tables: &[usize],
    columns: &[(u32, &str)],
) -> Result<(Vec<ColumnStatistics>, Vec<Definition>)> {
    let statistics = || {
        let mut batch = Batch::default();
        batch.look_up("statistics", include_str!("statistics.sql"), &[&serde_json::json!(columns).to_string()]);
        batch
    };
    let mut batch = statistics();
    definitions::ask(&mut batch, relations, tables);
    let answers = match transaction.send(batch) {
        // Some servers keep definitions from ordinary roles, and the keys are enough for an answer.
        Err(error) if error.sqlstate() == Some("42501") => {
            transaction.start_over()?;
            transaction.send(statistics())?
        }
        answers => answers?,
    };
    Ok((answers.rows("statistics")?, definitions::read(&answers, relations)?))
}
