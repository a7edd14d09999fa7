//! Guesses the keys that nobody declared, from names and types.

use super::{Link, UniqueKeys};
use crate::analysis::words::words;
use crate::catalog::relations::Relations;
use crate::catalog::structure::Column;
use std::collections::{HashMap, HashSet};

/// A name shared by more tables than this, as with one schema for each tenant, needs a match in the same schema.
const MAX_NAMESAKES: usize = 3;

/// Takes every column of the database, then gives the likely links.
pub struct Guesser<'a> {
    relations: &'a Relations,
    unique_keys: &'a UniqueKeys,
    /// By the words that a column referring to it would end in.
    keys: HashMap<String, Vec<Column>>,
    references: Vec<Column>,
}

impl<'a> Guesser<'a> {
    pub fn new(relations: &'a Relations, unique_keys: &'a UniqueKeys) -> Self {
        Self { relations, unique_keys, keys: HashMap::new(), references: Vec::new() }
    }

    pub fn offer(&mut self, mut column: Column) {
        let Some(table) = self.relations.get(column.table) else { return };
        column.comment = None;
        let own_words = words(&column.name);
        let (name, table_name) = (own_words.concat(), words(&table.name).concat());
        let is_key = match self.unique_keys.of(table.oid).next().filter(|key| key.primary) {
            Some(primary) => primary.columns == [column.name.as_str()],
            None => table.kind != 'v' && (name == "id" || name == format!("{table_name}id")),
        };
        // `customer.id` and `customer.customer_id` are both referred to as `customer_id`.
        let reference = if name.starts_with(&table_name) { name.clone() } else { format!("{table_name}{name}") };
        if is_key {
            self.keys.entry(reference.clone()).or_default().push(column.clone());
        }
        let ends_like_a_key = ["id", "key", "cod", "no", "number", "uuid"].iter().any(|ending| name.ends_with(ending));
        if ends_like_a_key && name != "id" && !(is_key && name == reference) {
            self.references.push(column);
        }
    }

    /// Leaves alone the columns that have a declared key.
    pub fn links(&self, declared: &[Link]) -> Vec<Link> {
        let taken: HashSet<(usize, &String)> =
            declared.iter().flat_map(|link| link.columns.iter().map(|column| (link.child, column))).collect();
        let mut links = Vec::new();
        for column in &self.references {
            let Some(child) =
                self.relations.index_of(column.table).filter(|child| !taken.contains(&(*child, &column.name)))
            else {
                continue;
            };
            for key in self.keys_for(column) {
                let columns = vec![column.name.clone()];
                links.extend(self.relations.index_of(key.table).map(|parent| Link {
                    child,
                    parent,
                    one_to_one: self.unique_keys.cover(column.table, &columns),
                    columns,
                    parent_columns: vec![key.name.clone()],
                    nullable: column.nullable,
                    guessed: true,
                }));
            }
        }
        links
    }

    fn keys_for(&self, column: &Column) -> Vec<&Column> {
        let parts = words(&column.name);
        let schema = |column: &Column| self.relations.get(column.table).map(|table| &table.schema);
        let own_id = self.relations.get(column.table).map(|table| words(&table.name).concat() + "id");
        // `billing_address_id` refers to `address`, and `parent_id` to its own table.
        let endings = (0..parts.len()).map(|skipped| parts[skipped..].concat());
        let found =
            endings.chain(own_id.filter(|_| parts == ["parent", "id"])).find_map(|ending| self.keys.get(&ending));
        let fits = |key: &&Column| {
            family(&key.type_name) == family(&column.type_name)
                && (key.table, &key.name) != (column.table, &column.name)
        };
        let (near, far): (Vec<&Column>, Vec<&Column>) =
            found.into_iter().flatten().filter(fits).partition(|key| schema(key) == schema(column));
        if near.is_empty() && far.len() <= MAX_NAMESAKES { far } else { near }
    }
}

fn family(type_name: &str) -> &str {
    match type_name.split('(').next().unwrap_or(type_name) {
        "smallint" | "integer" | "bigint" | "numeric" => "integer",
        "text" | "character varying" | "character" => "text",
        other => other,
    }
}
