//! Pairs two tables' columns by name, and chooses the key.

use crate::catalog::comparable::{ComparableColumn, ComparableTable};
use crate::error::{Error, Result};
use crate::sql::names::quote_list;

pub struct Layout {
    pub tables: [ComparableTable; 2],
    /// Those that both sides have and may read, in this side's order.
    pub columns: Vec<[ComparableColumn; 2]>,
    /// Positions in `columns`. Without a key, whole rows are counted.
    pub key: Option<Vec<usize>>,
    pub one_sided: [Vec<String>; 2],
    pub unreadable: Vec<String>,
}

impl Layout {
    pub fn of(tables: [ComparableTable; 2]) -> Result<Self> {
        let (mut columns, mut unreadable) = (Vec::new(), Vec::new());
        for this in &tables[0].columns {
            match tables[1].column(&this.name) {
                Some(other) if this.is_readable && other.is_readable => columns.push([this.clone(), other.clone()]),
                Some(_) => unreadable.push(this.name.clone()),
                None => {}
            }
        }
        match (columns.is_empty(), unreadable.is_empty()) {
            (true, true) => {
                return Err(Error::arguments("The two tables have no column name in common.")
                    .hint("Leave out table to compare their definitions."));
            }
            (true, false) => {
                return Err(Error::refused("No column of the table may be read on both sides.")
                    .hint("Each side's role needs SELECT on it."));
            }
            _ => {}
        }
        let one_sided = [0, 1].map(|side| {
            let names = tables[side].columns.iter().map(|column| column.name.clone());
            names.filter(|name| tables[1 - side].column(name).is_none()).collect()
        });
        // One side's key will do, since a copy made by CREATE TABLE AS has none.
        let mut keys: Vec<_> = tables.iter().flat_map(|table| &table.keys).collect();
        keys.sort_by_key(|key| (!key.is_primary, if key.is_primary { 0 } else { key.columns.len() }));
        let position = |name: &String| columns.iter().position(|[this, _]| this.name == *name);
        let key = keys.iter().find_map(|key| key.columns.iter().map(position).collect());
        Ok(Self { tables, columns, key, one_sided, unreadable })
    }

    pub fn name(&self, column: usize) -> &str {
        &self.columns[column][0].name
    }

    /// The plain read that a side's comparison amounts to, for the guard and the masks to judge.
    pub fn select(&self, side: usize) -> String {
        let names: Vec<&str> = (0..self.columns.len()).map(|at| self.name(at)).collect();
        format!("SELECT {} FROM {}", quote_list(&names), self.tables[side].name)
    }
}
