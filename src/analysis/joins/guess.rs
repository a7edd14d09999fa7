//! Guesses the keys that nobody declared, from names and types.

use super::{Link, UniqueKeys};
use crate::analysis::words::words;
use crate::catalog::relations::{Relation, Relations};
use crate::catalog::structure::TableColumn;
use std::collections::{HashMap, HashSet};

/// When more tables than this fit a column, as with one schema for each tenant, only those in its own schema count.
const MAX_NAMESAKES: usize = 3;

/// The last word of a column that may refer to a key, as `words` gives it: `code` becomes `cod`.
const REFERENCE_ENDINGS: &[&str] = &["id", "key", "cod", "no", "number", "uuid"];

/// Takes every column of the database, then gives the likely links.
pub struct Guesser<'a> {
    relations: &'a Relations,
    unique_keys: &'a UniqueKeys,
    /// Key columns, by the name that a reference to them would end in, such as `customerid`.
    keys: HashMap<String, Vec<TableColumn>>,
    /// Columns whose names look like references to a key.
    references: Vec<TableColumn>,
}

impl<'a> Guesser<'a> {
    pub fn new(relations: &'a Relations, unique_keys: &'a UniqueKeys) -> Self {
        Self { relations, unique_keys, keys: HashMap::new(), references: Vec::new() }
    }

    pub fn offer(&mut self, mut column: TableColumn) {
        let Some(table) = self.relations.get(column.table) else { return };
        // Comments play no part here, and would only take memory.
        column.comment = None;
        let name = words(&column.name).concat();
        let table_name = words(&table.name).concat();
        let is_key = match self.unique_keys.primary(table.oid) {
            Some(primary) => primary.columns == [column.name.as_str()],
            None => table.kind != 'v' && (name == "id" || name == format!("{table_name}id")),
        };
        // `customer.id` and `customer.customer_id` are both referred to as `customer_id`.
        let reference_name = if name.starts_with(&table_name) { name.clone() } else { format!("{table_name}{name}") };
        let is_own_key = name == "id" || (is_key && name == reference_name);
        if is_key {
            self.keys.entry(reference_name).or_default().push(column.clone());
        }
        if !is_own_key && REFERENCE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            self.references.push(column);
        }
    }

    /// Makes no guess for a column that has a declared foreign key.
    pub fn links(&self, declared: &[Link]) -> Vec<Link> {
        let mut declared_columns = HashSet::new();
        for link in declared {
            for column in &link.columns {
                declared_columns.insert((link.child, column));
            }
        }
        let mut links = Vec::new();
        for column in &self.references {
            let Some(child) = self.relations.index_of(column.table) else { continue };
            if declared_columns.contains(&(child, &column.name)) {
                continue;
            }
            for key in self.likely_keys(column, &self.relations.list[child]) {
                let Some(parent) = self.relations.index_of(key.table) else { continue };
                let columns = vec![column.name.clone()];
                links.push(Link {
                    child,
                    parent,
                    one_to_one: self.unique_keys.are_unique(column.table, &columns),
                    columns,
                    parent_columns: vec![key.name.clone()],
                    nullable: column.nullable,
                    guessed: true,
                });
            }
        }
        links
    }

    /// The keys that fit this column of `table` by name and by type. Those in its own schema are preferred.
    fn likely_keys(&self, column: &TableColumn, table: &Relation) -> Vec<&TableColumn> {
        let mut in_same_schema = Vec::new();
        let mut in_other_schemas = Vec::new();
        for key in self.keys_by_name(column, table) {
            let is_itself = key.table == column.table && key.name == column.name;
            if is_itself || type_family(&key.type_name) != type_family(&column.type_name) {
                continue;
            }
            if self.relations.get(key.table).is_some_and(|parent| parent.schema == table.schema) {
                in_same_schema.push(key);
            } else {
                in_other_schemas.push(key);
            }
        }
        if in_same_schema.is_empty() && in_other_schemas.len() <= MAX_NAMESAKES {
            return in_other_schemas;
        }
        in_same_schema
    }

    fn keys_by_name(&self, column: &TableColumn, table: &Relation) -> &[TableColumn] {
        // The longest ending wins: `billing_address_id` refers to `billing_address`, or else to `address`.
        let parts = words(&column.name);
        for skipped in 0..parts.len() {
            if let Some(keys) = self.keys.get(&parts[skipped..].concat()) {
                return keys;
            }
        }
        // `parent_id` refers to its own table.
        if parts == ["parent", "id"]
            && let Some(keys) = self.keys.get(&format!("{}id", words(&table.name).concat()))
        {
            return keys;
        }
        &[]
    }
}

/// Types of one family can be compared without a cast.
fn type_family(type_name: &str) -> &str {
    match type_name.split('(').next().unwrap_or(type_name) {
        "smallint" | "integer" | "bigint" | "numeric" => "integer",
        "text" | "character varying" | "character" => "text",
        other => other,
    }
}
