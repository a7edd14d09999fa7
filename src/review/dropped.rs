//! Follows what the statements drop, to tell which of a column's dependents are left when its type is changed.

use super::schema::TableId;
use crate::catalog::review::NeededObject;
use std::collections::{HashMap, HashSet};

/// Objects are known by the names that they have in the catalog.
#[derive(Default)]
pub struct DroppedObjects {
    objects: HashSet<(String, Option<TableId>, String)>,
    /// By a column's present name. None for a name that was given up.
    renamed_columns: HashMap<(TableId, String), Option<String>>,
}

impl DroppedObjects {
    /// `kind` is as DROP spells it. `table` is that of a trigger, policy or rule.
    pub fn add(&mut self, kind: &str, table: Option<TableId>, name: &str) {
        self.objects.insert((general_kind(kind).to_owned(), table, name.to_owned()));
    }

    /// `kind` is "column", or "expression" if the column only ceases to be generated.
    pub fn add_of_column(&mut self, kind: &str, family: &HashSet<TableId>, column: &str) {
        for &table in family {
            if let Some(name) = self.catalog_name(table, column) {
                self.add(kind, Some(table), &name);
            }
        }
    }

    pub fn contains(&self, object: &NeededObject) -> bool {
        self.objects.contains(&(general_kind(&object.kind).to_owned(), object.table, object.name.clone()))
    }

    pub fn rename_column(&mut self, family: &HashSet<TableId>, old: &str, new: &str) {
        for &table in family {
            let name = self.catalog_name(table, old);
            self.renamed_columns.extend([((table, old.to_owned()), None), ((table, new.to_owned()), name)]);
        }
    }

    pub fn catalog_name(&self, table: TableId, column: &str) -> Option<String> {
        self.renamed_columns.get(&(table, column.to_owned())).cloned().unwrap_or_else(|| Some(column.to_owned()))
    }
}

fn general_kind(kind: &str) -> &str {
    match kind {
        "function" | "procedure" | "aggregate" => "routine",
        "domain" => "type",
        other => other,
    }
}
