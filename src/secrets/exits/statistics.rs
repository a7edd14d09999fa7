//! Masks the sample values that the planner's statistics keep of masked columns. Other columns' rows stay exact.

use crate::db::{Described, Sink, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Column, Field, Rows};
use crate::secrets::flow::marked_relation::MarkedRelation;
use crate::secrets::flow::marking;
use crate::secrets::flow::mask::Mask;
use crate::secrets::flow::relations::STATISTICS;
use crate::secrets::recognition::MASK;
use crate::secrets::recognition::columns::Sensitivity;
use crate::sql::guard::Form;
use crate::sql::tables::TableRead;
use serde::Deserialize;

/// The columns that say whose statistics a row holds, in the order of `Statistics::secrets`.
const KEYS: [&str; 5] = ["schemaname", "tablename", "attname", "starelid", "staattnum"];

/// A column of an index on an expression, which has statistics of its own, and a table column that the index uses.
#[derive(Deserialize)]
struct Indexed {
    keys: [String; 5],
    table: String,
    column: String,
}

pub struct Statistics {
    /// The keys of each masked column.
    secrets: Vec<[String; 5]>,
    /// The keys that the statement's WHERE fixes.
    fixed: [Option<String>; 5],
    /// The statement does no more than select and filter, so each row is about the column that its keys name.
    is_simple: bool,
    /// The columns of the result that come from sample values.
    samples: Mask,
}

/// Passes rows on to `sink`, masked if they are statistics.
pub struct StatisticsFilter<'a, S> {
    pub statistics: Statistics,
    pub sink: &'a mut S,
    pub columns: Vec<Column>,
}

impl<S: Sink> Sink for StatisticsFilter<'_, S> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.columns = columns.to_vec();
        self.sink.columns(columns)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        let mut fields: Vec<Field> = fields.collect();
        let texts: Vec<Option<String>> = fields.iter().map(|field| text(&Cell::new(*field, usize::MAX))).collect();
        for index in self.statistics.secret_cells(&self.columns, &texts) {
            fields[index] = Field::Text(MASK);
            self.columns[index].is_masked = true;
        }
        self.sink.row(fields.into_iter())
    }
}

impl Statistics {
    /// None unless the statement reads statistics.
    pub fn read_by(transaction: &mut Transaction, described: &Described) -> Result<Option<Self>> {
        let (sql, form) = (described.statement.text(), described.statement.command.form);
        if transaction.config().masks.is_off() || form == Form::Report || !sql.to_ascii_lowercase().contains("pg_stat")
        {
            return Ok(None);
        }
        let Some(read) = TableRead::of(sql, &STATISTICS)? else { return Ok(None) };
        let fixed = KEYS.map(|key| read.fixed_value(key).filter(|_| key != "starelid"));
        let table = fixed[1].as_deref();
        let indexed: Vec<Indexed> =
            transaction.look_up(include_str!("statistics.sql"), &[table.unwrap_or_default()])?;
        let relations = match table {
            Some(table) => {
                let names: Vec<String> =
                    indexed.iter().map(|it| &*it.table).chain([table]).map(str::to_owned).collect();
                marking::relations_named(transaction, &names)?
            }
            None => marking::relations_with_masks(transaction, "rpfm")?,
        };
        let mut secrets: Vec<[String; 5]> = relations.iter().flat_map(keys).collect();
        let is_secret = |index: &Indexed| {
            relations.iter().any(|it| it.schema == index.keys[0] && it.name == index.table && it.masks(&index.column))
        };
        secrets.extend(indexed.into_iter().filter(is_secret).map(|index| index.keys));
        // A system catalog cannot have extended statistics.
        if read.tables.iter().any(|table| table == "pg_stats" || table == "pg_statistic") {
            secrets.push(["pg_catalog", "pg_authid", "rolpassword", "1260", "11"].map(str::to_owned));
        }
        Ok(Some(Self { secrets, fixed, is_simple: read.is_simple, samples: Mask::of_samples(transaction, described)? }))
    }

    pub fn mask(&self, rows: &mut Rows) {
        for row in &mut rows.rows {
            let texts: Vec<Option<String>> = row.iter().map(text).collect();
            for index in self.secret_cells(&rows.columns, &texts) {
                row[index] = Cell::Text(MASK.to_owned());
                rows.columns[index].is_masked = true;
            }
        }
    }

    /// Which cells of the row to mask. NULL is None.
    fn secret_cells(&self, columns: &[Column], row: &[Option<String>]) -> Vec<usize> {
        let mut known = self.fixed.clone();
        for (key, name) in known.iter_mut().zip(KEYS) {
            let is_key = |column: &Column| column.name == name && column.type_name != "regclass";
            if let Some(index) = columns.iter().position(is_key).filter(|_| self.is_simple) {
                key.clone_from(&row[index]);
            }
        }
        let fits =
            |secret: &[String; 5]| secret.iter().zip(&known).all(|(own, key)| key.as_ref().is_none_or(|it| it == own));
        if !self.secrets.iter().any(fits) {
            return Vec::new();
        }
        (0..row.len())
            .filter(|&index| row[index].is_some() && self.samples.sensitivity(index) != Sensitivity::Plain)
            .collect()
    }
}

fn keys(relation: &MarkedRelation) -> impl Iterator<Item = [String; 5]> {
    relation.columns.iter().filter(|column| column.is_masked()).map(|column| {
        [&relation.schema, &relation.name, &column.name, &relation.oid.to_string(), &column.number.to_string()]
            .map(String::clone)
    })
}

fn text(cell: &Cell) -> Option<String> {
    match cell {
        Cell::Null => None,
        Cell::Text(text) => Some(text.clone()),
        other => Some(other.to_json().to_string()),
    }
}
