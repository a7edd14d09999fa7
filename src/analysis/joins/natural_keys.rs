//! Guesses references to a unique column that need not be the primary key, such as `sku` or `country_code`.

use super::guess::{guessed_link, stem};
use super::{Basis, JoinRequest, TableLink};
use crate::analysis::words::words;
use crate::catalog::joins::{JoinSchema, KeyColumn};
use std::collections::HashSet;

/// Column names so common that sharing one does not relate two tables. They are stems, as `words` gives them.
const COMMON_NAMES: &[&str] = &[
    "id",
    "gid",
    "guid",
    "uuid",
    "key",
    "cod",
    "nam",
    "titl",
    "label",
    "slug",
    "number",
    "valu",
    "typ",
    "description",
];

/// Guesses links to the requested tables, from columns in their schema that refer to nothing yet.
pub fn links(schema: &JoinSchema, known: &[TableLink], request: &JoinRequest) -> Vec<TableLink> {
    let mut links = Vec::new();
    for parent in request.distinct() {
        for key in unique_columns(schema, parent) {
            if !known.iter().any(|link| link.child == parent && link.columns.contains(&key.name)) {
                links.extend(references(schema, request, parent, key));
            }
        }
    }
    let children: HashSet<usize> = links.iter().map(|link| link.child).collect();
    let mut taken = HashSet::new();
    for link in known.iter().filter(|link| children.contains(&link.child)) {
        if link.guess.as_ref().is_none_or(|guess| guess.basis != Basis::Range) {
            taken.extend(link.columns.iter().map(|column| (link.child, column)));
        }
    }
    links.retain(|link| !taken.contains(&(link.child, &link.columns[0])));
    links
}

fn references(schema: &JoinSchema, request: &JoinRequest, parent: usize, key: &KeyColumn) -> Vec<TableLink> {
    let relations = &schema.relations.list;
    let others = (0..relations.len()).filter(|table| {
        *table != parent && relations[*table].schema == relations[parent].schema && request.may_join(schema, *table)
    });
    let key_name = words(&key.name).concat();
    // A name that is unique in several tables does not say which is meant.
    let is_distinctive = !COMMON_NAMES.contains(&key_name.as_str())
        && !others.clone().any(|table| unique_columns(schema, table).any(|column| column.name == key.name));
    let full_name = stem(&relations[parent].name) + &key_name;
    let mut links = Vec::new();
    for child in others.filter(|_| key_name != "id") {
        for column in &schema.tables[child].columns {
            // The length is compared first, since finding the words of every column is slow.
            let has_full_name = column.name.len().checked_sub(full_name.len()).is_some_and(|extra| extra <= 6)
                && words(&column.name).concat() == full_name;
            if has_full_name || (is_distinctive && column.name == key.name) {
                let basis = if has_full_name { Basis::Name } else { Basis::Convention };
                links.extend(guessed_link(schema, (child, column), (parent, key), basis));
            }
        }
    }
    links
}

fn unique_columns(schema: &JoinSchema, table: usize) -> impl Iterator<Item = &KeyColumn> {
    let table = &schema.tables[table];
    table.columns.iter().filter(|column| table.are_unique(std::slice::from_ref(&column.name)))
}
