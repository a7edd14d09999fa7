//! Takes out of an overview the tables that would tell the reader nothing new, and says what was taken.

use crate::catalog::relations::Relation;
use crate::catalog::structure::ColumnsDigest;
use crate::rows::cut;
use crate::sql::names::quote_list;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashMap, HashSet};

/// From this many on, schemas that are alike are shown once. Two may be a live one and its archive, and both fit.
const LEAST_TENANTS: usize = 3;
const NAMES_CHARS: usize = 200;

/// Takes out the tables that extensions brought, which are no part of the user's model. They stay if there are no
/// others.
pub fn extensions(tables: &mut Vec<&Relation>, folded: &mut Map<String, Value>) {
    if tables.iter().all(|table| table.extension.is_some() && table.kind != 'v') {
        return;
    }
    let mut names: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    tables.retain(|table| {
        let Some(extension) = &table.extension else { return true };
        names.entry(extension).or_default().push(table.sql_name());
        false
    });
    if !names.is_empty() {
        let lists = names.into_iter().map(|(extension, names)| (extension, cut(&names.join(", "), NAMES_CHARS)));
        folded.insert("extension_tables".into(), lists.collect());
    }
}

/// Of schemas with the same tables, columns and access, keeps one. Returns the others.
pub fn tenants<'a>(
    tables: &mut Vec<&'a Relation>,
    shapes: &[ColumnsDigest],
    search_path: &[String],
    folded: &mut Map<String, Value>,
) -> HashSet<&'a str> {
    let digests: HashMap<u32, Option<&str>> = shapes.iter().map(|each| (each.table, each.digest.as_deref())).collect();
    let mut alike: BTreeMap<Vec<_>, Vec<&'a str>> = BTreeMap::new();
    for schema in tables.chunk_by(|a, b| a.schema == b.schema) {
        let contents = schema.iter().map(|table| {
            let access = table.access.map(|access| access as u8);
            (&table.name, table.kind, digests.get(&table.oid), table.row_security, access)
        });
        alike.entry(contents.collect()).or_default().push(&schema[0].schema);
    }
    let (mut copies, mut groups) = (HashSet::new(), Vec::new());
    for mut schemas in alike.into_values().filter(|schemas| schemas.len() >= LEAST_TENANTS) {
        schemas.sort_by_key(|schema| (!search_path.iter().any(|each| each == schema), schema.len()));
        let shown = schemas.remove(0);
        groups.push(json!({"as": shown, "count": schemas.len(), "schemas": cut(&quote_list(&schemas), NAMES_CHARS)}));
        copies.extend(schemas);
    }
    if !groups.is_empty() {
        folded.insert("same_tables".into(), groups.into());
    }
    tables.retain(|table| !copies.contains(table.schema.as_str()));
    copies
}
